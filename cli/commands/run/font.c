#include "commands/run/font.h"

#include <math.h>
#include <string.h>

#include "common/text.h"

// A point is two hexadecimal digits, x and then y. Capitals reach from 0 down to a, small letters
// from 3, and tails down to d. A space lifts the pen, and '~' starts a curve: the point that it
// bends towards, and then its end.
static const char *const glyphs[] = {
    [' '] = "",
    ['!'] = "0006 0a0a",
    ['"'] = "0003 3033",
    ['#'] = "301a 604a 0373 0777",
    ['$'] = "62~5131~0103~0535~6567~6939~1908 303b",
    ['%'] = "20~4042~4424~0402~0020 86~a6a8~aa8a~6a68~6686 812a",
    ['&'] = "8a23~0030~6134~0507~0a3a~6a75",
    ['\''] = "0003",
    ['('] = "20~0306~092c",
    [')'] = "00~2326~290c",
    ['*'] = "3036 0165 0561",
    ['+'] = "3339 0666",
    [','] = "190c",
    ['-'] = "0646",
    ['.'] = "0a0a",
    ['/'] = "400b",
    ['0'] = "30~606466~6a3a~0a0604~0030",
    ['1'] = "02303a",
    ['2'] = "02~0030~6063~64460a6a",
    ['3'] = "01~1030~6062~6525~6567~6a3a~1a09",
    ['4'] = "5a500777",
    ['5'] = "601005~1434~6467~6a3a~1a09",
    ['6'] = "5040~000607~0a3a~6a67~6434~0407",
    ['7'] = "00602a",
    ['8'] = "30~6062~6435~0607~0a3a~6a67~6635~0402~0030",
    ['9'] = "1a2a~6a6463~6030~0003~0636~6663",
    [':'] = "0404 0a0a",
    [';'] = "1414 190c",
    ['<'] = "630669",
    ['='] = "0464 0868",
    ['>'] = "036609",
    ['?'] = "01~1030~6063~6444~3537 3a3a",
    ['@'] = "7a4a~0a05~0050~9095~9868635343~3335~3767",
    ['A'] = "0a408a 2767",
    ['B'] = "0535~6562~6030000a3a~7a77~7535",
    ['C'] = "71~6040~0005~0a4a~6a79",
    ['D'] = "000a2a~7a75~702000",
    ['E'] = "60000a6a 0555",
    ['F'] = "60000a 0555",
    ['G'] = "71~6040~0005~0a4a~7a7646",
    ['H'] = "000a 707a 0575",
    ['I'] = "000a",
    ['J'] = "4047~4a1a0a",
    ['K'] = "000a 6006 246a",
    ['L'] = "000a6a",
    ['M'] = "0a0048808a",
    ['N'] = "0a007a70",
    ['O'] = "40~8085~8a4a~0a05~0040",
    ['P'] = "0a0030~6063~663606",
    ['Q'] = "40~8085~8a4a~0a05~0040 588b",
    ['R'] = "0a0030~6063~663606 366a",
    ['S'] = "61~5030~0002~0435~6668~6a3a~1a09",
    ['T'] = "0080 404a",
    ['U'] = "0006~0a3a4a~7a7670",
    ['V'] = "004a80",
    ['W'] = "003a619ac0",
    ['X'] = "007a 700a",
    ['Y'] = "004580 454a",
    ['Z'] = "00700a7a",
    ['['] = "20000c2c",
    ['\\'] = "004b",
    [']'] = "00202c0c",
    ['^'] = "043064",
    ['_'] = "0c6c",
    ['`'] = "0022",
    ['a'] = "14~2333~63666a 6636~0608~0a2a~5a68",
    ['b'] = "000a 06~0333~636667~6a3a~0a07",
    ['c'] = "54~4333~030607~0a3a~4a59",
    ['d'] = "606a 66~6333~030607~0a3a~6a67",
    ['e'] = "0666~6333~030607~0a3a~5a69",
    ['f'] = "40~20222a 0343",
    ['g'] = "636a~6d3d~2d1c 66~6333~0306~0939~6966",
    ['h'] = "000a 06~1333~63666a",
    ['i'] = "030a 0000",
    ['j'] = "232b~2d0d 2020",
    ['k'] = "000a 5308 265a",
    ['l'] = "000a",
    ['m'] = "030a 06~1333~53565a 56~6383~a3a6aa",
    ['n'] = "030a 06~1333~63666a",
    ['o'] = "33~636667~6a3a~0a0706~0333",
    ['p'] = "030d 06~0333~636667~6a3a~0a07",
    ['q'] = "636d 66~6333~030607~0a3a~6a67",
    ['r'] = "030a 07~0343",
    ['s'] = "54~4323~0305~0636~5758~5a3a~1a09",
    ['t'] = "2128~2a4a 0343",
    ['u'] = "636a 0307~0a3a~5a67",
    ['v'] = "033a63",
    ['w'] = "032a548aa3",
    ['x'] = "036a 630a",
    ['y'] = "033a 632c~2d0d",
    ['z'] = "03530a5a",
    ['{'] = "30~101215061719~1c3c",
    ['|'] = "000c",
    ['}'] = "00~202225362729~2c0c",
    ['~'] = "07~1436~5865",
};

// What stands for each character from U+00C0 to U+00FF.
static const char unaccented[] = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYPsaaaaaaaceeeeiiiidnooooo/ouuuuypy";

enum {
    FIRST_ACCENTED = 0xC0,
    // In the glyphs' units.
    LINE_HEIGHT = 19,
    SPACE_ABOVE = 4,
    SPACE_BETWEEN = 3,
    BLANK_WIDTH = 2,
    CURVE_PIECES = 6,
    // No glyph has more.
    MOST_SEGMENTS = 12 * CURVE_PIECES,
};

static const double pen_radius = 0.75;

struct point {
    double x;
    double y;
};

struct outline {
    struct point starts[MOST_SEGMENTS];
    struct point ends[MOST_SEGMENTS];
    size_t count;
    double width;
};

// Moves past one character. NULL if there is no glyph for it.
static const char *take_glyph(const char **text) {
    uint32_t character = 0;
    const size_t length = utf8_decode(*text, &character);
    *text += length == 0 ? 1 : length;
    if (character - FIRST_ACCENTED < strlen(unaccented)) {
        character = (unsigned char)unaccented[character - FIRST_ACCENTED];
    }
    return length > 0 && character < COUNT_OF(glyphs) ? glyphs[character] : NULL;
}

static double digit_value(char digit) {
    return digit <= '9' ? digit - '0' : digit - 'a' + 10;
}

static struct point take_point(const char **path) {
    const struct point point = {digit_value((*path)[0]), digit_value((*path)[1])};
    *path += 2;
    return point;
}

static struct point between(struct point from, struct point to, double share) {
    return (struct point){from.x + (to.x - from.x) * share, from.y + (to.y - from.y) * share};
}

static void add_segment(struct outline *outline, struct point start, struct point end) {
    if (outline->count < MOST_SEGMENTS) {
        outline->starts[outline->count] = start;
        outline->ends[outline->count++] = end;
        outline->width = fmax(outline->width, fmax(start.x, end.x));
    }
}

static void add_curve(struct outline *outline, struct point start, struct point bend,
                      struct point end) {
    struct point last = start;
    for (int piece = 1; piece <= CURVE_PIECES; piece++) {
        const double share = (double)piece / CURVE_PIECES;
        const struct point next =
            between(between(start, bend, share), between(bend, end, share), share);
        add_segment(outline, last, next);
        last = next;
    }
}

static struct outline take_outline(const char **text) {
    const char *path = take_glyph(text);
    path = path == NULL ? glyphs['?'] : path;
    struct outline outline = {.width = *path == '\0' ? BLANK_WIDTH : 0};
    while (*path != '\0') {
        struct point pen = take_point(&path);
        while (*path != '\0' && *path != ' ') {
            const struct point start = pen;
            if (*path == '~') {
                path++;
                const struct point bend = take_point(&path);
                pen = take_point(&path);
                add_curve(&outline, start, bend, pen);
            } else {
                pen = take_point(&path);
                add_segment(&outline, start, pen);
            }
        }
        path += *path == ' ';
    }
    return outline;
}

static double distance_to(const struct outline *outline, struct point point) {
    double least = INFINITY;
    for (size_t index = 0; index < outline->count; index++) {
        const struct point start = outline->starts[index];
        const struct point end = outline->ends[index];
        const struct point step = {end.x - start.x, end.y - start.y};
        const double along = (point.x - start.x) * step.x + (point.y - start.y) * step.y;
        const double share = along <= 0 ? 0 : fmin(along / (step.x * step.x + step.y * step.y), 1);
        const struct point nearest = between(start, end, share);
        least = fmin(least, pow(point.x - nearest.x, 2) + pow(point.y - nearest.y, 2));
    }
    return sqrt(least);
}

bool can_draw_text(const char *text) {
    while (*text != '\0') {
        if (take_glyph(&text) == NULL) {
            return false;
        }
    }
    return true;
}

double text_width(const char *text, double height) {
    double width = SPACE_BETWEEN;
    while (*text != '\0') {
        width += take_outline(&text).width + SPACE_BETWEEN;
    }
    return ceil((width + SPACE_BETWEEN) * height / LINE_HEIGHT);
}

void draw_text(struct image *canvas, const char *text, struct box line, struct colour colour) {
    const double unit = (line.bottom - line.top) / LINE_HEIGHT;
    const double top = line.top + SPACE_ABOVE * unit;
    double left = line.left + 1.5 * SPACE_BETWEEN * unit;
    while (*text != '\0' && left < line.right) {
        const struct outline outline = take_outline(&text);
        const double next = left + (outline.width + SPACE_BETWEEN) * unit;
        const struct box cell = {left - SPACE_BETWEEN * unit, line.top, fmin(next, line.right),
                                 line.bottom};
        const struct area area = area_within(canvas, cell);
        for (size_t y = area.top; y < area.bottom; y++) {
            for (size_t x = area.left; x < area.right; x++) {
                const struct point centre = {((double)x + 0.5 - left) / unit,
                                             ((double)y + 0.5 - top) / unit};
                const double cover = (pen_radius - distance_to(&outline, centre)) * unit + 0.5;
                blend_pixel(canvas, x, y, colour, fmin(fmax(cover, 0), 1));
            }
        }
        left = next;
    }
}
