#!/bin/sh
# mail.sh ADDRESS...: mails an alert of `format = text`, whose first line becomes the subject.
set -eu

IFS= read -r summary
{
    echo "To: $(printf '%s, ' "$@" | sed 's/, $//')"
    printf 'Subject: %s\n' "$(printf %s "$summary" | LC_ALL=C tr -cs ' -~' '[ *]' | sed 's/=?/= ?/g')"
    printf 'MIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\nContent-Transfer-Encoding: 8bit\n\n'
    printf '%s\n' "$summary"
    cat
} | PATH=$PATH:/usr/sbin sendmail -i -- "$@"
