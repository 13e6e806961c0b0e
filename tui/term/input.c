#include "term/input.h"

#include "base/mem.h"
#include "term/styled_text.h"

#include <string.h>

enum {
    PASTE_BEGINS = 200,
    PASTE_ENDS = 201
};

/* ESC [ or ESC O, numbers with semicolons between, and a last byte. */
struct sequence {
    int numbers[3];
    bool mouse;
    char last;
};

static int key_of_letter(char letter)
{
    static const char letters[] = "ABCDHFZPQRSM";
    static const int keys[] = {PRESS_UP,       PRESS_DOWN, PRESS_RIGHT, PRESS_LEFT, PRESS_HOME, PRESS_END,
                               PRESS_BACK_TAB, PRESS_F(1), PRESS_F(2),  PRESS_F(3), PRESS_F(4), PRESS_ENTER};
    const char *found = letter ? strchr(letters, letter) : NULL;

    return found ? keys[found - letters] : 0;
}

static int key_of_number(int number)
{
    static const int keys[] = {
        [1] = PRESS_HOME,  [3] = PRESS_DELETE, [4] = PRESS_END,   [5] = PRESS_PAGE_UP, [6] = PRESS_PAGE_DOWN,
        [7] = PRESS_HOME,  [8] = PRESS_END,    [11] = PRESS_F(1), [12] = PRESS_F(2),   [13] = PRESS_F(3),
        [14] = PRESS_F(4), [15] = PRESS_F(5),  [17] = PRESS_F(6), [18] = PRESS_F(7),   [19] = PRESS_F(8),
        [20] = PRESS_F(9), [21] = PRESS_F(10),
    };

    return number < (int)COUNT_OF(keys) ? keys[number] : 0;
}

static struct press press_of_mouse(const struct sequence *sequence)
{
    struct press press = {.x = sequence->numbers[1] - 1, .y = sequence->numbers[2] - 1};
    int button = sequence->numbers[0];

    if (sequence->last == 'M' && button == 0)
        press.key = PRESS_CLICK;
    else if (button == 64 || button == 65)
        press.key = button == 64 ? PRESS_WHEEL_UP : PRESS_WHEEL_DOWN;
    return press;
}

/* Returns its length, or 0 if it is unfinished. */
static size_t read_sequence(const char *bytes, size_t length, struct sequence *sequence)
{
    size_t number = 0;

    for (size_t at = 2; at < length; at++) {
        char byte = bytes[at];

        if (byte < '0' || byte > '?') {
            sequence->last = byte;
            return byte == PRESS_ESCAPE ? at : at + 1;
        }
        if (byte == '<')
            sequence->mouse = true;
        else if (byte == ';')
            number++;
        else if (byte <= '9' && number < COUNT_OF(sequence->numbers) && sequence->numbers[number] < 10000)
            sequence->numbers[number] = sequence->numbers[number] * 10 + byte - '0';
    }
    return 0;
}

static size_t decode_sequence(struct input *input, const char *bytes, size_t length, struct press *press)
{
    struct sequence sequence = {0};
    size_t used = read_sequence(bytes, length, &sequence);
    int number = sequence.numbers[0];

    if (used == 3 && sequence.last == '[') {
        /* The Linux console's F1 to F5 are ESC [ [ A to E. */
        if (length > 3 && bytes[3] >= 'A' && bytes[3] <= 'E')
            press->key = PRESS_F(bytes[3] - 'A' + 1);
        return length > 3 ? 4 : 0;
    }
    if (sequence.mouse)
        *press = press_of_mouse(&sequence);
    else if (sequence.last == '~' && (number == PASTE_BEGINS || number == PASTE_ENDS))
        input->pasting = number == PASTE_BEGINS;
    else
        press->key = sequence.last == '~' ? key_of_number(number) : key_of_letter(sequence.last);
    return used;
}

/* Returns the bytes used, or 0 if more may follow. Leaves the key 0 for bytes that are no key. */
static size_t decode_one(struct input *input, const char *bytes, size_t length, struct press *press)
{
    uint32_t code;

    if (bytes[0] == PRESS_ESCAPE && length == 1)
        return 0;
    if (bytes[0] == PRESS_ESCAPE && (bytes[1] == '[' || bytes[1] == 'O'))
        return decode_sequence(input, bytes, length, press);

    size_t used = styled_decode(bytes, length, &code);
    if (!used)
        return length < 4 && (uint8_t)bytes[0] >= 0xc0 && (uint8_t)bytes[length - 1] >= 0x80 ? 0 : 1;
    press->key = code == '\n' ? PRESS_ENTER : code == '\b' ? PRESS_BACKSPACE : (int)code;
    return used;
}

size_t input_decode(struct input *input, const char *bytes, size_t length, bool final, struct press *presses,
                    size_t *count)
{
    size_t at = 0;

    *count = 0;
    while (at < length) {
        struct press press = {0};
        size_t used = decode_one(input, bytes + at, length - at, &press);

        if (!used && !final)
            break;
        if (!used) {
            used = length - at;
            press.key = used == 1 && bytes[at] == PRESS_ESCAPE ? PRESS_ESCAPE : 0;
        }
        press.pasted = input->pasting;
        if (press.key)
            presses[(*count)++] = press;
        at += used;
    }
    return at;
}

bool press_is_printable(const struct press *press)
{
    return (press->key >= ' ' && press->key < 0x7f) || (press->key >= 0xa0 && press->key < PRESS_UP);
}

bool press_is_text(const struct press *press)
{
    return press_is_printable(press) || press->key == PRESS_ENTER || press->key == PRESS_TAB;
}
