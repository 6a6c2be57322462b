// Planning problems in CSV and JSON, which are read, solved, checked, drawn and written back.
#include <string.h>

#include "commands/plan/plan.h"
#include "common/report.h"
#include "harness.h"

enum {
    EFFORT = 2000
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
    struct random choices = choices_for(bytes, size);
    struct arguments arguments = {.model = write_scratch_file("problem", bytes, size),
                                  .problem.solving.effort = EFFORT};
    arguments.json = random_chance(&choices, 2);
    arguments.problem.is_inclusive = random_chance(&choices, 4);
    arguments.problem.ignores_offsets = random_chance(&choices, 4);
    arguments.output_file = random_chance(&choices, 2) ? "/dev/null" : NULL;
    arguments.page_file = random_chance(&choices, 8) ? "/dev/null" : NULL;
    if (!plan_problem(&arguments)) {
        // The checker's words for a solver's fault follow the path.
        static const char fault[] = ": the plan by ";
        const char *cause = last_failure() + strlen(arguments.model);
        require(strncmp(cause, fault, strlen(fault)) != 0, last_failure());
    }
    finish_notes(false);
    return 0;
}
