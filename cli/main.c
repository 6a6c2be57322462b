// The table of commands, and the choice among them.
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "commands/commands.h"
#include "common/json.h"
#include "common/report.h"
#include "options/describe.h"
#include "options/help.h"
#include "tarsia/program.h"

enum {
    EXIT_USAGE = 2
};

static bool command_isas(const struct arguments *arguments) {
    struct json json = {.stream = stdout};
    if (arguments->json) {
        json_begin_object(&json, NULL);
        json_begin_array(&json, "isas");
    }
    bool usable = false;
    const char *name = NULL;
    for (size_t index = 0; (name = tarsia_isa_name(index, &usable)) != NULL; index++) {
        if (usable && arguments->json) {
            json_string(&json, NULL, name);
        } else if (usable) {
            puts(name);
        }
    }
    if (arguments->json) {
        json_end_array(&json);
        json_end_object(&json);
    }
    return true;
}

enum {
    COMPILING_GROUPS = OPTIONS_COMMON | OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_INFERENCE
};

static const struct command commands[] = {
    {"run", "MODEL [-i [NAME=]FILE]... [-o DIR] [--labels FILE] [OPTION]...",
     "Run a model once, and show or save its outputs",
     COMPILING_GROUPS | OPTIONS_INPUT | OPTIONS_RUN, command_run},
    {"compare", "A [B] -i [NAME=]FILE... [OPTION]...",
     "Compare two models, two backends, or a model and a dump, layer by layer",
     OPTIONS_COMMON | OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_INPUT | OPTIONS_COMPARE,
     command_compare},
    {"inspect", "MODEL [--dot FILE] [OPTION]...",
     "Show a model's inputs, outputs, operators and fusion groups",
     COMPILING_GROUPS | OPTIONS_INSPECT, command_inspect},
    {"bench", "MODEL [--runs N] [--profile] [--trace FILE] [OPTION]...",
     "Time a model, on seeded inputs unless others are given",
     COMPILING_GROUPS | OPTIONS_INPUT | OPTIONS_BENCH, command_bench},
    {"plan", "MODEL|PROBLEM [--html FILE] [-o FILE] [OPTION]...",
     "Show the memory that a model will need, or solve a CSV or JSON planning problem",
     COMPILING_GROUPS | OPTIONS_PLAN | OPTIONS_PROBLEM | OPTIONS_TRAIN, command_plan},
    {"measure", "MODEL --backend LIST --costs FILE [OPTION]...",
     "Time a model's nodes on each backend, so that --costs can split it",
     COMPILING_GROUPS | OPTIONS_MEASURE, command_measure},
    {"train", "MODEL --data FILE|DIR [--targets FILE] [-o MODEL] [OPTION]...",
     "Train a model on arrays, or fine-tune it on folders of images",
     OPTIONS_COMMON | OPTIONS_MODEL | OPTIONS_COMPILE | OPTIONS_TRAIN | OPTIONS_EXPORT,
     command_train},
    {"quantize", "MODEL --data FILE|DIR -o MODEL [OPTION]...",
     "Calibrate a float model on samples, and write it in integers",
     OPTIONS_COMMON | OPTIONS_MODEL | OPTIONS_QUANTIZE, command_quantize},
    {"operators", "[--json]", "List the operators with their inputs, attributes and types",
     OPTIONS_COMMON, command_operators},
    {"isas", "[--json]", "List the instruction sets that this machine can use", OPTIONS_COMMON,
     command_isas},
};

static void print_help(FILE *stream) {
    fputs("Usage: tarsia COMMAND [ARGUMENT]...\n\n", stream);
    print_examples(stream, NULL);
    fputs("\nRuns and trains .tflite, .circle and .onnx models, and nnpackages.\n\nCommands:\n",
          stream);
    for (size_t index = 0; index < COUNT_OF(commands); index++) {
        fprintf(stream, "  %-11s%s\n", commands[index].name, commands[index].summary);
    }
    fputs("\n`tarsia COMMAND --help` lists a command's options; `tarsia --version` the version.\n"
          "`tarsia --manual` prints the man page, and `tarsia --completion SHELL` a shell's "
          "script.\n",
          stream);
}

// A slip of the shell's completion must not replace the model with a report on it.
static bool check_output_file(const char *path, const struct arguments *arguments) {
    return path == NULL || !is_same_file(path, arguments->model) ||
           FAIL("cannot write %s: it is the model or problem being read", path);
}

static bool check_output_files(const struct arguments *arguments) {
    const char *output = arguments->output_file;
    const char *page = arguments->page_file;
    if (output != NULL && page != NULL && is_same_place(output, page)) {
        return FAIL("cannot write %s: -o and --html both name it", page);
    }
    const char *costs = arguments->placement.placement.cost_file;
    if (output != NULL && costs != NULL && is_same_file(output, costs)) {
        return FAIL("cannot write %s: it is the file of costs", output);
    }
    return check_output_file(output, arguments) && check_output_file(page, arguments);
}

static int execute(const struct command *command, int count, char **words) {
    struct arguments arguments;
    int status = EXIT_SUCCESS;
    if (!arguments_parse(command, count, words, &arguments)) {
        status = EXIT_USAGE;
    } else if (arguments.help) {
        print_command_help(command);
    } else if (!check_output_files(&arguments) || !command->execute(&arguments)) {
        status = EXIT_FAILURE;
    }
    arguments_release(&arguments);
    return status;
}

static int dispatch(int count, char **words) {
    if (count < 1) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    const char *first = words[0];
    const bool wants_help =
        strcmp(first, "--help") == 0 || strcmp(first, "-h") == 0 || strcmp(first, "help") == 0;
    const char *name = wants_help && count > 1 ? words[1] : first;
    for (const struct command *command = commands; command < commands + COUNT_OF(commands);
         command++) {
        if (strcmp(command->name, name) == 0 && wants_help) {
            print_command_help(command);
            return EXIT_SUCCESS;
        }
        if (strcmp(command->name, name) == 0) {
            return execute(command, count, words);
        }
    }
    if (wants_help && count == 1) {
        print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (strcmp(first, "--version") == 0) {
        printf("tarsia %s\n", tarsia_version());
        return EXIT_SUCCESS;
    }
    const struct command_list list = {commands, commands + COUNT_OF(commands)};
    if (strcmp(first, "--manual") == 0) {
        print_manual(list);
        return EXIT_SUCCESS;
    }
    if (strcmp(first, "--completion") == 0) {
        return print_completion(list, count > 1 ? words[1] : "") ? EXIT_SUCCESS : EXIT_USAGE;
    }
    refuse_command(commands, COUNT_OF(commands), name);
    return EXIT_USAGE;
}

int main(int count, char **words) {
    // With these ignored a write fails instead, and is reported and cleaned up like any other.
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int status = dispatch(count - 1, words + 1);
    if (status == EXIT_SUCCESS && (fflush(stdout) != 0 || ferror(stdout) != 0)) {
        report_failure("cannot write to standard output: %s", strerror(errno));
        status = EXIT_FAILURE;
    }
    finish_notes(status == EXIT_SUCCESS);
    return status;
}
