#include "sources/nodes/ssh/refusal.h"

#include "base/text.h"
#include "model/phrase.h"

#include <string.h>

enum {
    QUOTE_LIMIT = 200
};

/* The first that matches counts, so causes stand before the general messages that follow them. */
static const struct symptom {
    const char *needle;
    enum reach reach;
    const char *words;
    bool transient;
} symptoms[] = {
    {"REVOKED HOST KEY", REACH_HOST_KEY, "its host key is revoked", false},
    {"revoked by file", REACH_HOST_KEY, "its host key is revoked", false},
    {"HOST IDENTIFICATION HAS CHANGED", REACH_HOST_KEY, "its host key has changed", false},
    {"host key is known for", REACH_HOST_KEY, "its host key is unknown", false},
    {"Certificate invalid", REACH_HOST_KEY, "its host certificate is not valid", false},
    {"Host key verification failed", REACH_HOST_KEY, "its host key is unknown or not accepted", false},
    {"no matching host key type", REACH_HOST_KEY, "it has no host key of an accepted type", false},
    {"Access denied", REACH_AUTH, "it denies the account", false},
    {"Permission denied (", REACH_AUTH, "it refuses the login", false},
    {"authentication failures", REACH_AUTH, "it refuses the login", false},
    {"Authentication failed", REACH_AUTH, "it refuses the login", false},
    {"Too many open files", STREAM_OWN_FAULT, "ssh fails on this host", false},
    {"Could not resolve hostname", REACH_UNRESOLVED, "its name does not resolve", false},
    {"Name or service not known", REACH_UNRESOLVED, "its name does not resolve", false},
    {"failure in name resolution", REACH_UNRESOLVED, "its name does not resolve", false},
    {"Connection refused", REACH_REFUSED, "it refuses the connection", false},
    {"timed out", REACH_TIMEOUT, "it does not answer", false},
    {"No route to host", REACH_TIMEOUT, "there is no route to it", false},
    {"Network is unreachable", REACH_TIMEOUT, "there is no route to it", false},
    {"Unable to negotiate", REACH_REFUSED, "it shares no algorithm with this client", false},
    {"exchange_identification", REACH_REFUSED, "it hangs up before the login", true},
    {"request failed on channel", REACH_AGENT_FAILED, "it will not run a command", false},
};

static void quote_line(struct buf *detail, const char *text, const char *inside)
{
    const char *line = inside;
    while (line > text && line[-1] != '\n')
        line--;
    size_t length = strcspn(line, "\r\n");
    if (length == 0)
        return;
    struct buf clean = {0};
    text_add_clean(&clean, line, length);
    buf_truncate(&clean, text_cut_length(buf_text(&clean), QUOTE_LIMIT));
    buf_printf(detail, ": " P_PRIVATE, buf_text(&clean));
    buf_free(&clean);
}

void refusal_describe(struct buf *detail, const char *ours, const char *theirs)
{
    buf_puts(detail, ours);
    size_t length = theirs ? strlen(theirs) : 0;
    while (length > 0 && strchr(" \r\n", theirs[length - 1]))
        length--;
    if (length > 0)
        quote_line(detail, theirs, theirs + length - 1);
}

void refusal_from_exit(struct buf *detail, int status, const char *errors)
{
    if (status >= 0)
        buf_printf(detail, "its agent ended with status %d", status);
    else
        buf_puts(detail, "its agent was killed");
    refusal_describe(detail, "", errors);
}

static const struct symptom *find_symptom(const char *errors)
{
    /* With StrictHostKeyChecking off, ssh warns of a changed key and carries on. */
    bool key_refused =
        strstr(errors, "Host key verification failed") || strstr(errors, "no matching host key");
    for (const struct symptom *symptom = symptoms; symptom < symptoms + COUNT_OF(symptoms); symptom++) {
        if (strstr(errors, symptom->needle) && (key_refused || symptom->reach != REACH_HOST_KEY))
            return symptom;
    }
    return NULL;
}

void refusal_from_openssh(const char *errors, bool logged_in, struct stream_end *end, struct buf *detail)
{
    if (logged_in) {
        /* ssh fails without a word when the command dies of a signal. */
        bool lost =
            strstr(errors, "Connection ") || strstr(errors, "client_loop") || strstr(errors, "Timeout");
        end->reach = lost ? REACH_SILENT : REACH_AGENT_FAILED;
        refusal_describe(detail, lost ? "the connection was lost" : "its agent was killed", errors);
        return;
    }
    const struct symptom *symptom = find_symptom(errors);
    end->reach = symptom ? symptom->reach : REACH_REFUSED;
    end->transient = symptom && symptom->transient;
    end->account_denied = end->reach == REACH_AUTH && strstr(errors, "Access denied");
    end->hung_up = !end->transient && strstr(errors, "Connection closed by");
    if (!symptom) {
        refusal_describe(detail, "ssh failed", errors);
        return;
    }
    buf_puts(detail, symptom->words);
    if (symptom->reach != REACH_HOST_KEY)
        quote_line(detail, errors, strstr(errors, symptom->needle));
}
