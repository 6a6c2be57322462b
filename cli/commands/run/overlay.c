#include "commands/run/overlay.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "commands/run/font.h"
#include "common/allocation.h"

enum {
    // Text and lines grow with the picture, so that they look the same when it fills a screen.
    LINES_PER_PICTURE = 32,
    LEAST_LINE_HEIGHT = 15,
    STROKES_PER_LINE = 9,
    LONGEST_NAME = 32,
    MOST_LEGEND_ROWS = 12,
};

static const double tint_opacity = 0.5;
static const double shade_opacity = 0.65;

static double line_height(const struct image *canvas) {
    const double side = sqrt((double)canvas->width * (double)canvas->height);
    return fmax(round(side / LINES_PER_PICTURE), LEAST_LINE_HEIGHT);
}

static double stroke_width(const struct image *canvas) {
    return round(line_height(canvas) / STROKES_PER_LINE);
}

// "cat 64%". A name that the font cannot spell gives way to its number.
static struct phrase caption(const struct ranked_class *ranked) {
    struct ranked_class shown = *ranked;
    char name[LONGEST_NAME];
    if (ranked->label != NULL) {
        copy_printable(name, sizeof(name), ranked->label);
        shown.label = can_draw_text(name) ? name : NULL;
    }
    struct phrase phrase = class_phrase(&shown, false);
    phrase_append(&phrase, "%s", shown.label == NULL ? ":" : "");
    if (ranked->score > 0 && ranked->score < 0.005) {
        phrase_append(&phrase, " <1%%");
    } else {
        phrase_append(&phrase, " %.0f%%", 100 * ranked->score);
    }
    return phrase;
}

// ---- Boxes ----

// On the box's top edge if that is free, and else at the first other place on its edges that is.
static struct box place_tag(const struct image *canvas, struct box box, double width,
                            const struct box *taken, size_t taken_count) {
    const double height = line_height(canvas);
    const double tops[] = {box.top - height, box.top, box.bottom - height, box.bottom,
                           box.top + height};
    const double left = fmax(fmin(round(box.left), (double)canvas->width - width), 0);
    struct box best = {0};
    double least = INFINITY;
    for (size_t choice = 0; choice < COUNT_OF(tops); choice++) {
        const double top = round(tops[choice]);
        const struct box tag = {left, top, left + width, top + height};
        double hidden =
            top < 0 || tag.bottom > (double)canvas->height ? (double)taken_count + 1 : 0;
        for (size_t other = 0; other < taken_count; other++) {
            hidden += box_overlap(tag, taken[other]);
        }
        if (hidden < least) {
            best = tag;
            least = hidden;
        }
    }
    return best;
}

// A dark lining keeps the line apart from a picture of its own colour.
static void draw_frame(struct image *canvas, struct box box, struct colour colour) {
    const double stroke = stroke_width(canvas);
    frame_box(canvas, box, stroke + ceil(stroke / 4), BLACK, shade_opacity);
    frame_box(canvas, box, stroke, colour, 1);
}

// The best are placed first and drawn last, so that nothing covers them.
void draw_detections(struct image *canvas, const struct detections *detections) {
    struct box *tags = allocate(detections->count, sizeof(*tags));
    for (size_t index = 0; index < detections->count; index++) {
        const struct detection *found = &detections->list[index];
        const double width = text_width(caption(&found->ranked).text, line_height(canvas));
        tags[index] = place_tag(canvas, found->box, width, tags, index);
    }
    for (size_t index = detections->count; index-- > 0;) {
        const struct detection *found = &detections->list[index];
        draw_frame(canvas, found->box, class_colour(found->ranked.number));
    }
    for (size_t index = detections->count; index-- > 0;) {
        const struct ranked_class *ranked = &detections->list[index].ranked;
        const struct colour colour = class_colour(ranked->number);
        fill_box(canvas, tags[index], colour, 1);
        draw_text(canvas, caption(ranked).text, tags[index], ink_for(colour));
    }
    free(tags);
}

// ---- Masks ----

static bool is_painted(const struct mask *mask, size_t number) {
    return number != NO_CLASS && number != mask->background;
}

static bool is_near_edge(const struct image *canvas, const struct mask *mask, size_t x, size_t y,
                         size_t reach) {
    const uint16_t *pixel = mask->pixels + y * canvas->width + x;
    const size_t rows = reach * canvas->width;
    return (x >= reach && *(pixel - reach) != *pixel) ||
           (x + reach < canvas->width && pixel[reach] != *pixel) ||
           (y >= reach && *(pixel - rows) != *pixel) ||
           (y + reach < canvas->height && pixel[rows] != *pixel);
}

// What the model did not see is shaded.
static void tint(struct image *canvas, const struct mask *mask) {
    const size_t reach = (size_t)stroke_width(canvas);
    size_t coloured = NO_CLASS;
    struct colour colour = BLACK;
    for (size_t y = 0; y < canvas->height; y++) {
        for (size_t x = 0; x < canvas->width; x++) {
            const size_t number = mask->pixels[y * canvas->width + x];
            if (number == NO_CLASS) {
                blend_pixel(canvas, x, y, BLACK, shade_opacity);
            } else if (is_painted(mask, number)) {
                colour = number == coloured ? colour : class_colour(number);
                coloured = number;
                blend_pixel(canvas, x, y, colour,
                            is_near_edge(canvas, mask, x, y, reach) ? 1 : tint_opacity);
            }
        }
    }
}

static size_t count_painted(const struct image *canvas, const struct mask *mask, struct box box) {
    const struct area area = area_within(canvas, box);
    size_t count = 0;
    for (size_t y = area.top; y < area.bottom; y++) {
        for (size_t x = area.left; x < area.right; x++) {
            count += is_painted(mask, mask->pixels[y * canvas->width + x]);
        }
    }
    return count;
}

// In the corner where it hides the least of the mask.
static struct box place_legend(const struct image *canvas, const struct mask *mask, double width,
                               double height) {
    const double margin = 2 * stroke_width(canvas);
    const double lefts[] = {margin, fmax((double)canvas->width - margin - width, 0)};
    const double tops[] = {margin, fmax((double)canvas->height - margin - height, 0)};
    struct box best = {0};
    size_t least = SIZE_MAX;
    for (size_t corner = 0; corner < COUNT_OF(lefts) * COUNT_OF(tops); corner++) {
        const double left = lefts[corner % 2];
        const double top = tops[corner / 2];
        const struct box box = {left, top, left + width, top + height};
        const size_t hidden = count_painted(canvas, mask, box);
        if (hidden < least) {
            best = box;
            least = hidden;
        }
    }
    return best;
}

// The background's swatch is empty, as its pixels are.
static void draw_legend_row(struct image *canvas, const struct mask *mask,
                            const struct ranked_class *ranked, struct box line) {
    const double height = line.bottom - line.top;
    const double inset = round(height / 5);
    const struct box swatch = {line.left + 2 * inset, line.top + inset, line.left + height,
                               line.bottom - inset};
    if (is_painted(mask, ranked->number)) {
        fill_box(canvas, swatch, class_colour(ranked->number), 1);
    } else {
        frame_box(canvas, swatch, ceil(stroke_width(canvas) / 2), WHITE, 1);
    }
    line.left += height + inset;
    draw_text(canvas, caption(ranked).text, line, WHITE);
}

// It lists the largest classes, in up to half of the picture's height.
static void draw_legend(struct image *canvas, const struct mask *mask) {
    const double height = line_height(canvas);
    const double padding = stroke_width(canvas);
    const double room = fmin(floor((double)canvas->height / 2 / height), MOST_LEGEND_ROWS);
    const size_t rows = (size_t)fmin((double)mask->ranking.count, room);
    if (rows == 0) {
        return;
    }
    double width = 0;
    for (size_t row = 0; row < rows; row++) {
        width = fmax(width, height + text_width(caption(&mask->ranking.classes[row]).text, height));
    }
    const struct box panel =
        place_legend(canvas, mask, width + 3 * padding, (double)rows * height + 2 * padding);
    fill_box(canvas, panel, BLACK, shade_opacity);
    for (size_t row = 0; row < rows; row++) {
        const double top = panel.top + padding + (double)row * height;
        draw_legend_row(canvas, mask, &mask->ranking.classes[row],
                        (struct box){panel.left, top, panel.right, top + height});
    }
}

void draw_mask(struct image *canvas, const struct mask *mask) {
    tint(canvas, mask);
    draw_legend(canvas, mask);
}
