// `tarsia --manual`: the page tarsia(1), in roff.
#include "options/describe.h"
#include "options/help.h"

static const char description[] =
    ".SH NAME\n"
    "tarsia \\- run, train and quantise neural networks\n"
    ".SH SYNOPSIS\n"
    ".B tarsia\n.I COMMAND\n.RI [ ARGUMENT ]...\n.br\n"
    ".B tarsia \\-\\-help\n.RI [ COMMAND ]\n.br\n"
    ".B tarsia \\-\\-version\n.br\n"
    ".B tarsia \\-\\-manual\n.br\n"
    ".B tarsia \\-\\-completion\n.BR bash | zsh | fish\n"
    ".SH DESCRIPTION\n"
    "Tarsia runs and trains .tflite, .circle and .onnx models and nnpackages, and states the\n"
    "memory that it will use before it runs.\n"
    ".PP\n"
    ".B \\-\\-manual\nprints this page, and\n"
    ".B \\-\\-completion\na script that teaches a shell the commands and their options.\n";

static const char ending[] = ".SH EXIT STATUS\n"
                             ".TP\n0\nSuccess.\n"
                             ".TP\n1\nThe model, an input or the request cannot be served.\n"
                             ".TP\n2\nWrong usage.\n"
                             ".SH ENVIRONMENT\n"
                             ".TP\n.B TMPDIR\nThe folder for temporary files.\n"
                             ".TP\n.B XDG_CACHE_HOME\n"
                             "Where the OpenCL backend keeps its compiled kernels.\n";

static void print_escaped(const char *text) {
    for (const char *letter = text; *letter != '\0'; letter++) {
        const char *escape = *letter == '-'    ? "\\-"
                             : *letter == '\\' ? "\\e"
                             : *letter == '`'  ? "\\(ga"
                                               : NULL;
        if (escape != NULL) {
            fputs(escape, stdout);
        } else {
            putchar(*letter);
        }
    }
}

static void print_line(const char *text) {
    // A line that starts with one of these would be a request.
    fputs(text[0] == '.' || text[0] == '\'' ? "\\&" : "", stdout);
    print_escaped(text);
    putchar('\n');
}

static void print_option(const struct option_row *row) {
    fputs(".TP\n\\fB", stdout);
    if (row->key < FIRST_LONG_KEY) {
        printf("\\-%c\\fR, \\fB", (int)row->key);
    }
    fputs("\\-\\-", stdout);
    print_escaped(row->name);
    if (row->value != NULL) {
        fputs(" \\fI", stdout);
        print_escaped(row->value);
    }
    puts("\\fR");
    print_line(row->help);
}

// A bit for each command whose help lists the option.
static unsigned find_takers(struct command_list commands, const struct option_row *row) {
    unsigned takers = 0;
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        takers |=
            (row->groups & listed_groups(command)) != 0 ? 1U << (command - commands.begin) : 0;
    }
    return takers;
}

static bool is_shared(unsigned takers) {
    return (takers & (takers - 1)) != 0;
}

static void print_options_of(struct command_list commands, unsigned takers) {
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        if (find_takers(commands, row) == takers) {
            print_option(row);
        }
    }
}

static void print_command(struct command_list commands, const struct command *command) {
    printf(".SS %s\n\\fBtarsia %s\\fR ", command->name, command->name);
    print_line(command->usage);
    puts(".PP");
    print_escaped(command->summary);
    puts(".");
    print_options_of(commands, 1U << (command - commands.begin));
}

// Each set of commands is a heading, where its first option comes.
static void print_shared_options(struct command_list commands) {
    for (const struct option_row *row = option_rows; row->name != NULL; row++) {
        const unsigned takers = find_takers(commands, row);
        const struct option_row *first = option_rows;
        while (find_takers(commands, first) != takers) {
            first++;
        }
        if (first != row || !is_shared(takers)) {
            continue;
        }
        const char *separator = ".SS For ";
        for (const struct command *command = commands.begin; command < commands.end; command++) {
            if ((takers >> (command - commands.begin) & 1) != 0) {
                printf("%s%s", separator, command->name);
                separator = ", ";
            }
        }
        putchar('\n');
        print_options_of(commands, takers);
    }
}

void print_manual(struct command_list commands) {
    // With no date, builds are reproducible. Options are neither hyphenated nor spread out.
    printf(".TH TARSIA 1 \"\" \"Tarsia %s\" \"User Commands\"\n.nh\n.ad l\n", tarsia_version());
    fputs(description, stdout);
    puts(".SH COMMANDS");
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        print_command(commands, command);
    }
    puts(".SH SHARED OPTIONS");
    print_shared_options(commands);
    puts(".SH EXAMPLES");
    for (size_t index = 0; example_words(index) != NULL; index++) {
        fputs(index == 0 ? "tarsia " : ".br\ntarsia ", stdout);
        print_line(example_words(index));
    }
    fputs(ending, stdout);
}
