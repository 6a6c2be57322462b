// Letters drawn as strokes of a round pen, so that they are smooth at any size.
#ifndef TARSIA_CLI_FONT_H
#define TARSIA_CLI_FONT_H

#include "commands/run/canvas.h"

// Whether there is a letter for every character. Accented Latin ones are drawn without accents.
bool can_draw_text(const char *text);

// `height` is that of a line, with the space above and below its letters.
double text_width(const char *text, double height);

// From the top left corner of `line`, at its height. Nothing is drawn outside it.
void draw_text(struct image *canvas, const char *text, struct box line, struct colour colour);

#endif
