#include "agent/program/request.h"

const struct request_handler probe_handlers[] = {{NULL, NULL}};
