/* Pages: many lines of styled text, laid out as headings, grids and facts, then wrapped and scrolled. */
#pragma once

#include "base/vec.h"
#include "term/canvas.h"
#include "term/styled_text.h"

enum {
    PAGE_LABEL_WIDTH = 10,
    PAGE_GRID_COLUMNS = 32,
    PAGE_GRID_GAP = 2
};

struct page {
    struct buf text;
    int width;
};

struct scroll {
    int top;
    /* What the last drawing found. */
    int height, total;
};

/* Starts a section, after a blank line. */
void page_heading(struct page *page, const char *format, ...) PRINTF_LIKE(2, 3);
/* A dim label and a text that wraps beside it. An empty text adds nothing. */
void page_labelled(struct page *page, const char *label, const char *text);
/* Both take lines of cells with tabs between, and empty the buffer. */
/* Aligns the cells; an 'r' in `alignment` puts that column to the right. The last column wraps. */
void page_grid(struct page *page, struct buf *rows, const char *alignment);
/* How wide that would be, if nothing wrapped. It leaves the buffer as it is. */
int page_grid_width(const struct buf *rows);
/* Each line is a label and a value; as many stand side by side as fit. */
void page_facts(struct page *page, struct buf *rows);

/* Appends lines no wider than `width`, which the list owns. */
void page_wrap(const char *text, int width, struct vec *lines);
int page_height(const char *text, int width);
/* Without a scroll, what does not fit is cut, and an ellipsis says so. */
void page_draw(const char *text, struct canvas *canvas, struct area area, struct scroll *scroll);
/* In one column or two. */
void page_draw_columns(const char *text, struct canvas *canvas, struct area area, int columns,
                       struct scroll *scroll);
int page_column_width(int width, int columns);
