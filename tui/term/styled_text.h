/* Styled text is UTF-8 text with its roles written into it as control bytes, which the model's clean text
 * cannot hold. Everything on the screen is first written as styled text. A phrase is styled text as it
 * stands: its marks take no room. */
#pragma once

#include "base/buf.h"
#include "model/schema.h"
#include "term/theme.h"

/* Where the wrapped rest of this line starts. */
#define STYLED_HANG "\002"

struct glyph {
    uint32_t code;
    /* In cells: 0, 1 or 2. */
    int width;
    enum role role;
};

/* Sets the role of what follows. */
void styled_role(struct buf *out, enum role role);
/* Both go back to ROLE_TEXT afterwards. */
void styled_text(struct buf *out, enum role role, const char *text);
void styled_printf(struct buf *out, enum role role, const char *format, ...) PRINTF_LIKE(3, 4);
void styled_repeat(struct buf *out, const char *text, int count);
void styled_add_code(struct buf *out, uint32_t code);
/* "1 node", "1,200 nodes" */
void styled_counted(struct buf *out, size_t count, const char *noun);

enum role styled_severity_role(enum severity severity);
/* CRIT, WARN, WATCH or ok. */
void styled_severity(struct buf *out, enum severity severity);
/* One block, for a share from 0 to 1. */
const char *styled_block(double share);
void styled_sparkline(struct buf *out, enum role role, uint64_t trend);
void styled_bar(struct buf *out, enum role role, double share, int width);

/* Reads one character as this locale can show it, and moves on. Start with a glyph of {0}. */
bool styled_next(const char **text, struct glyph *glyph);
int styled_width(const char *text);
/* Appends the name of a host, port or link, cut to the width where that loses the least. */
void styled_add_name(struct buf *out, const char *name, int width);
/* The length of the UTF-8 character at `bytes`, or 0 if it is malformed or incomplete. */
size_t styled_decode(const char *bytes, size_t length, uint32_t *code);
