/* A report that the server makes. */
#include "engine/attached/attached.h"

static void cancel(struct inquiry *inquiry UNUSED)
{
}

struct inquiry *attached_inquire(struct session *session, const struct report_request *request,
                                 report_done *done, void *context)
{
    struct attached *attached = (struct attached *)session;
    struct buf message = attached_begin(attached, CLIENT_REPORT);
    const char *texts[] = {request->job, request->since, request->until, request->at};

    for (size_t i = 0; i < COUNT_OF(texts); i++)
        buf_add_string(&message, texts[i] ? texts[i] : "");
    attached->inquiry = (struct inquiry){done, context, cancel};
    attached->inquiry_number = attached->last_number;
    buf_free(&attached->report);
    attached_tell(attached, &message);
    return &attached->inquiry;
}

void attached_notify_inquiry(struct attached *attached)
{
    struct cursor in = cursor_over(buf_text(&attached->report), attached->report.length);
    report_done *done = attached->inquiry.done;
    struct error error;

    if (!done || (!in.left && attached->line))
        return;

    bool worked = cursor_u8(&in);
    cursor_string(&in, error.text, sizeof(error.text));

    json_t *report = worked ? json_loadb((const char *)in.at, in.left, 0, NULL) : NULL;
    attached->inquiry.done = NULL;
    done(attached->inquiry.context, report,
         report                ? NULL
         : worked || in.failed ? "the server's report did not arrive"
                               : error.text);
    json_decref(report);
    buf_free(&attached->report);
}
