#include "model/model.h"

/* Ages are derived from times, so that a quiet login costs nothing on the wire or in a recording. */
static bool seconds_since(const struct row *row, enum field time, double *value)
{
    if (!row_known(row, time))
        return false;
    int64_t now_seconds = model_time_ms(row_model(row)) / 1000;
    int64_t then_seconds = row_int(row, time) / 1000;
    *value = now_seconds > then_seconds ? (double)(now_seconds - then_seconds) : 0;
    return true;
}

bool session_age_seconds(const struct row *session, double *value)
{
    return seconds_since(session, SESSION_LOGIN_TIME, value);
}

bool session_idle_seconds(const struct row *session, double *value)
{
    return seconds_since(session, SESSION_INPUT_TIME, value);
}
