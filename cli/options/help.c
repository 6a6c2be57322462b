#include "options/help.h"

#include <string.h>

#include "common/report.h"
#include "common/suggestion.h"
#include "common/text.h"

enum {
    HELP_COLUMN = 25,
    WIDE_HELP_COLUMN = 31,
};

static const struct example {
    bool is_general; // `tarsia --help` shows it too
    const char *words;
} examples[] = {
    {true, "run mobilenet.tflite -i parrot.jpg --labels labels.txt"},
    {false, "run mobilenet.tflite -i photos/ --labels labels.txt"},
    {true, "run detector.onnx -i street.jpg --threshold 0.4 --draw boxes.png"},
    {false, "run model.onnx -i image=x.npy -i mask=m.npy -o out"},
    {false, "run wake_word.tflite --stream -i features.npy"},
    {false,
     "run vad.onnx --stream -i talk.wav -i sr=16000 --shape input=1x512 --carry stateN=state"},
    {false, "run model.tflite -i x.npy --dump tensors"},
    {true, "compare float.tflite int8.tflite -i parrot.jpg"},
    {false, "compare model.onnx model.tflite -i x.npy"},
    {false, "compare model.tflite -i x.npy --backend opencl"},
    {false, "compare tensors model.tflite"},
    {true, "inspect model.onnx"},
    {false, "inspect model.tflite --dot graph.dot"},
    {true, "bench model.tflite --threads 1 --profile"},
    {false, "bench model.onnx --shape input=1x3x320x320 --trace trace.json"},
    {true, "plan model.tflite --memory min --html plan.html"},
    {false, "plan problem.csv --capacity 1MiB -o solved.csv"},
    {false, "measure model.tflite --backend cpu,opencl --costs costs.json"},
    {true, "train mobilenet.tflite --data photos -o mine.tflite"},
    {false, "train model.onnx --data x.npy --targets y.npy --epochs 5 -o trained.onnx"},
    {true, "quantize float.tflite --data photos -o int8.tflite"},
    {false, "quantize float.tflite --data x.npy --io-type int8 -o int8.tflite"},
    {false, "operators --json"},
    {false, "isas"},
};

const char *example_words(size_t index) {
    return index < COUNT_OF(examples) ? examples[index].words : NULL;
}

unsigned listed_groups(const struct command *command) {
    // The help of `plan` only points to the many options of `train`.
    return command->groups & ~((command->groups & OPTIONS_PLAN) != 0 ? OPTIONS_TRAIN : 0U);
}

void print_examples(FILE *stream, const char *command) {
    fputs("Examples:\n", stream);
    for (const struct example *example = examples; example < examples + COUNT_OF(examples);
         example++) {
        const size_t length = strcspn(example->words, " ");
        if (command == NULL
                ? example->is_general
                : strlen(command) == length && strncmp(example->words, command, length) == 0) {
            fprintf(stream, "  tarsia %s\n", example->words);
        }
    }
}

void print_command_help(const struct command *command) {
    printf("Usage: tarsia %s %s\n\n", command->name, command->usage);
    print_examples(stdout, command->name);
    printf("\n%s.\n\nOptions:\n", command->summary);
    const unsigned shown = listed_groups(command);
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        struct phrase spelling = {""};
        if (row->key < FIRST_LONG_KEY) {
            phrase_append(&spelling, "-%c, ", (int)row->key);
        }
        phrase_append(&spelling, "--%s %s", row->name, row->value == NULL ? "" : row->value);
        if ((row->groups & shown) != 0) {
            printf("  %-*s%s\n",
                   (shown & (OPTIONS_TRAIN | OPTIONS_QUANTIZE)) != 0 ? WIDE_HELP_COLUMN
                                                                     : HELP_COLUMN,
                   spelling.text, row->help);
        }
    }
}

bool refuse_option(const struct command *command, const char *word) {
    const char *name = word + strspn(word, "-");
    struct suggestion suggestion = {.typed = name, .length = strcspn(name, "=")};
    struct phrase completions = {""};
    size_t completion_count = 0;
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        if ((row->groups & command->groups) == 0) {
            continue;
        }
        suggestion_consider(&suggestion, row->name);
        if (suggestion.length > 0 && name == word + 2 &&
            strncmp(row->name, name, suggestion.length) == 0) {
            phrase_append(&completions, "%s--%s", completion_count++ == 0 ? "" : " or ", row->name);
        }
    }
    if (completion_count < 2 && suggestion.nearest != NULL) {
        completions = (struct phrase){"--"};
        phrase_append(&completions, "%s", suggestion.nearest);
    }
    if (completions.text[0] != '\0') {
        return FAIL("%s: unknown option '%s'; did you mean %s?", command->name, word,
                    completions.text);
    }
    return FAIL("%s: unknown option '%s'; see `tarsia %s --help`", command->name, word,
                command->name);
}

bool refuse_command(const struct command *commands, size_t count, const char *word) {
    struct suggestion suggestion = {.typed = word, .length = strlen(word)};
    for (size_t index = 0; index < count; index++) {
        suggestion_consider(&suggestion, commands[index].name);
    }
    suggestion_consider(&suggestion, "--help");
    suggestion_consider(&suggestion, "--version");
    suggestion_consider(&suggestion, "--manual");
    suggestion_consider(&suggestion, "--completion");
    if (suggestion.nearest != NULL) {
        return FAIL("unknown command '%s'; did you mean `tarsia %s`?", word, suggestion.nearest);
    }
    return FAIL("unknown command '%s'; see `tarsia --help`", word);
}
