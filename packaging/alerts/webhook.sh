#!/bin/sh
# webhook.sh FILE: posts an alert of `format = text` as {"text": ...}, which Slack and Mattermost take.
# FILE is a config file of curl's, which keeps the token off every command line. Let only root read it:
#
#   url = "https://chat.example.org/hooks/TOKEN"
#   header = "Authorization: Bearer TOKEN"
set -eu

# In a code block, and with these characters replaced, no name from the cluster can ring a channel or make a link.
# shellcheck disable=SC2016
{
    printf '{"text": "```\\n'
    sed -e 's/[\\"]/\\&/g' -e "s/\`/'/g" -e 's/&/\&amp;/g' -e 's/</\&lt;/g' -e 's/>/\&gt;/g' -e 's/$/\\n/' | tr -d '\n'
    printf '```"}\n'
} | curl --disable --silent --show-error --fail --output /dev/null --config "$1" \
    --header 'Content-Type: application/json' --data-binary @-
