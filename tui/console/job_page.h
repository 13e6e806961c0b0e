/* The report at the top of a job's page, and the way from there to its incidents and nodes. */
#pragma once

#include "console/console.h"
#include "widgets/page.h"

/* Asks for the report, if the page is a job's. */
void job_page_open(struct console *console, struct open_page *open);
void job_page_close(struct open_page *open);
void job_page_write(const struct open_page *open, struct page *page);
/* Opens the menu of what can be entered. False if the page has no report. */
bool job_page_enter(struct console *console);
