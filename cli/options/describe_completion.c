// `tarsia --completion SHELL`: a script that completes commands, options and their values.
#include <string.h>

#include "common/text.h"
#include "options/describe.h"
#include "options/values.h"

enum value_kind {
    VALUE_NONE,
    VALUE_FREE, // such as a number, for which nothing is offered
    VALUE_FILE,
    VALUE_FOLDER,
    VALUE_CHOICE,
};

// The words that may stand in place of a command.
static const char other_first_words[] = "help --help --version --manual --completion";

static const char *shell_name(size_t index) {
    static const char *const names[] = {"bash", "zsh", "fish", NULL};
    return names[index];
}

static struct phrase join(name_function name_at) {
    struct phrase words = {""};
    for (size_t index = 0; name_at(index) != NULL; index++) {
        phrase_append(&words, "%s%s", index == 0 ? "" : " ", name_at(index));
    }
    return words;
}

static struct phrase join_commands(struct command_list commands) {
    struct phrase words = {""};
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        phrase_append(&words, "%s%s", command == commands.begin ? "" : " ", command->name);
    }
    return words;
}

static enum value_kind value_kind(const struct option_row *row) {
    if (row->value == NULL) {
        return VALUE_NONE;
    }
    if (option_choices(row->key) != NULL) {
        return VALUE_CHOICE;
    }
    if (strcmp(row->value, "DIR") == 0) {
        return VALUE_FOLDER;
    }
    const bool is_file = strstr(row->value, "FILE") != NULL || strcmp(row->value, "MODEL") == 0 ||
                         strchr(row->value, '.') != NULL;
    return is_file ? VALUE_FILE : VALUE_FREE;
}

// The command's first option from `row` on, or NULL.
static const struct option_row *next_option(const struct command *command,
                                            const struct option_row *row) {
    while (row->name != NULL && (row->groups & command->groups) == 0) {
        row++;
    }
    return row->name == NULL ? NULL : row;
}

// For the inside of single quotes, where `special` letters need a backslash.
static void print_quoted(const char *text, const char *special) {
    for (const char *letter = text; *letter != '\0'; letter++) {
        if (*letter == '\'') {
            fputs("'\\''", stdout);
        } else {
            printf("%s%c", strchr(special, *letter) != NULL ? "\\" : "", *letter);
        }
    }
}

// ---- bash ----

// Bash splits words at "=", so --input=FILE and NAME=FILE each arrive as three. Files and folders
// are left to Readline, which quotes them.
static const char bash_start[] =
    "_tarsia() {\n"
    "    local word=$2 place=$((COMP_CWORD - 1)) words= kind=\n"
    "    [[ ${COMP_WORDS[COMP_CWORD]} == = ]] && word= place=$COMP_CWORD\n"
    "    while [[ $place -gt 1 && ${COMP_WORDS[place]} == = ]]; do\n"
    "        place=$((place - 1))\n"
    "        [[ ${COMP_WORDS[place]} == -* ]] || place=$((place - 1))\n"
    "    done\n"
    "    local option=${COMP_WORDS[place]}\n"
    "    case $COMP_CWORD:${COMP_WORDS[1]} in\n";

static const char bash_end[] = "    esac\n"
                               "    [[ $kind && $word != -* ]] && words= && compopt -o \"$kind\"\n"
                               "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
                               "}\n"
                               "complete -F _tarsia tarsia\n";

static void print_bash_command(const struct command *command) {
    printf("    *:%s)\n        case $option in\n", command->name);
    for (const struct option_row *row = next_option(command, option_rows); row != NULL;
         row = next_option(command, row + 1)) {
        const enum value_kind kind = value_kind(row);
        if (kind == VALUE_NONE) {
            continue;
        }
        printf("        --%s", row->name);
        if (row->key < FIRST_LONG_KEY) {
            printf(" | -%c", (int)row->key);
        }
        if (kind == VALUE_CHOICE) {
            printf(") words='%s' ;;\n", join(option_choices(row->key)).text);
        } else {
            printf(") %s;;\n", kind == VALUE_FILE     ? "kind=default "
                               : kind == VALUE_FOLDER ? "kind=dirnames "
                                                      : "");
        }
    }
    printf("        *) %swords='", (command->groups & OPTIONS_MODEL) != 0 ? "kind=default " : "");
    for (const struct option_row *row = next_option(command, option_rows); row != NULL;
         row = next_option(command, row + 1)) {
        printf(" --%s", row->name);
    }
    puts("' ;;\n        esac\n        ;;");
}

static void print_bash(struct command_list commands) {
    const struct phrase names = join_commands(commands);
    fputs(bash_start, stdout);
    printf("    1:*) words='%s %s' ;;\n", names.text, other_first_words);
    printf("    2:help | 2:--help) words='%s' ;;\n", names.text);
    printf("    2:--completion) words='%s' ;;\n", join(shell_name).text);
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        print_bash_command(command);
    }
    fputs(bash_end, stdout);
}

// ---- zsh ----

static void print_zsh_option(const char *spelling, const struct option_row *row) {
    static const char *const actions[] = {
        [VALUE_FREE] = " ",
        [VALUE_FILE] = "{compset -P \"*=\"; _files}",
        [VALUE_FOLDER] = "_path_files -/",
    };
    const enum value_kind kind = value_kind(row);
    const char *joint = kind == VALUE_NONE ? "" : spelling[1] == '-' ? "=" : "+";
    printf(" \\\n            '*%s%s[", spelling, joint);
    print_quoted(row->help, "[]\\");
    putchar(']');
    if (kind == VALUE_CHOICE) {
        printf(":%s:(%s)", row->value, join(option_choices(row->key)).text);
    } else if (kind != VALUE_NONE) {
        printf(":%s:%s", row->value, actions[kind]);
    }
    putchar('\'');
}

static void print_zsh_command(const struct command *command) {
    printf("    %s)\n        _arguments", command->name);
    for (const struct option_row *row = next_option(command, option_rows); row != NULL;
         row = next_option(command, row + 1)) {
        struct phrase spelling = {"--"};
        phrase_append(&spelling, "%s", row->name);
        print_zsh_option(spelling.text, row);
        if (row->key < FIRST_LONG_KEY) {
            print_zsh_option((const char[]){'-', (char)row->key, '\0'}, row);
        }
    }
    puts((command->groups & OPTIONS_MODEL) != 0 ? " '*:model:_files' ;;" : " ;;");
}

static void print_zsh(struct command_list commands) {
    puts("#compdef tarsia\n_tarsia() {\n    local -a subcommands=(");
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        printf("        '%s:", command->name);
        print_quoted(command->summary, "\\");
        puts("'");
    }
    printf("    )\n"
           "    if ((CURRENT == 2)); then\n"
           "        subcommands+=(%s)\n"
           "        _describe command subcommands\n"
           "        return\n"
           "    fi\n"
           "    shift words\n"
           "    ((CURRENT--))\n"
           "    case $words[1] in\n"
           "    help | --help) _describe command subcommands ;;\n"
           "    --completion) compadd %s ;;\n",
           other_first_words, join(shell_name).text);
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        print_zsh_command(command);
    }
    // It works both as a file in $fpath and when it is sourced.
    puts("    esac\n}\n"
         "if [[ $funcstack[1] == _tarsia ]]; then _tarsia \"$@\"; else compdef _tarsia tarsia; fi");
}

// ---- fish ----

static void print_fish_command(const struct command *command) {
    static const char *const actions[] = {
        [VALUE_NONE] = "",       [VALUE_FREE] = " -x",
        [VALUE_FILE] = " -r -F", [VALUE_FOLDER] = " -x -a '(__fish_complete_directories)'",
        [VALUE_CHOICE] = " -x",
    };
    printf("complete -c tarsia -n '__tarsia_after \"\" help --help' -a %s -d '", command->name);
    print_quoted(command->summary, "\\");
    puts("'");
    if ((command->groups & OPTIONS_MODEL) != 0) {
        printf("complete -c tarsia -n '__tarsia_after %s' -F\n", command->name);
    }
    for (const struct option_row *row = next_option(command, option_rows); row != NULL;
         row = next_option(command, row + 1)) {
        const enum value_kind kind = value_kind(row);
        printf("complete -c tarsia -n '__tarsia_after %s' -l %s%s", command->name, row->name,
               actions[kind]);
        if (row->key < FIRST_LONG_KEY) {
            printf(" -s %c", (int)row->key);
        }
        if (kind == VALUE_CHOICE) {
            printf(" -a '%s'", join(option_choices(row->key)).text);
        }
        fputs(" -d '", stdout);
        print_quoted(row->help, "\\");
        puts("'");
    }
}

static void print_fish(struct command_list commands) {
    printf("function __tarsia_after\n"
           "    set -l words (commandline -opc)\n"
           "    contains -- \"$words[2]\" $argv\n"
           "end\n"
           "complete -c tarsia -f\n"
           "complete -c tarsia -n '__tarsia_after \"\"' -a '%s'\n"
           "complete -c tarsia -n '__tarsia_after --completion' -a '%s'\n",
           other_first_words, join(shell_name).text);
    for (const struct command *command = commands.begin; command < commands.end; command++) {
        print_fish_command(command);
    }
}

bool print_completion(struct command_list commands, const char *shell) {
    static void (*const printers[])(struct command_list) = {print_bash, print_zsh, print_fish};
    size_t choice = 0;
    if (!parse_choice("--completion", shell, shell_name, &choice)) {
        return false;
    }
    printers[choice](commands);
    return true;
}
