// The table of every command's options.
#ifndef TARSIA_CLI_OPTIONS_H
#define TARSIA_CLI_OPTIONS_H

// Each option belongs to a group or two, and each command takes some groups.
enum option_group {
    OPTIONS_COMMON = 1 << 0,
    OPTIONS_MODEL = 1 << 1, // and the MODEL argument
    OPTIONS_COMPILE = 1 << 2,
    OPTIONS_INPUT = 1 << 3,
    OPTIONS_RUN = 1 << 4,
    OPTIONS_INSPECT = 1 << 5,
    OPTIONS_BENCH = 1 << 6,
    OPTIONS_PLAN = 1 << 7,
    OPTIONS_PROBLEM = 1 << 8,
    OPTIONS_INFERENCE = 1 << 9, // for compiling, but not for training
    OPTIONS_TRAIN = 1 << 10,
    OPTIONS_EXPORT = 1 << 11,  // for training, but not for its plan
    OPTIONS_MEASURE = 1 << 12, // it has none of its own, but needs --costs
    OPTIONS_QUANTIZE = 1 << 13,
    OPTIONS_COMPARE = 1 << 14, // and a second MODEL
};

// An option with a short form has that letter as its key.
enum option_key {
    KEY_HELP = 'h',
    KEY_INPUT = 'i',
    KEY_OUTPUT = 'o',
    FIRST_LONG_KEY = 256,
    KEY_JSON = FIRST_LONG_KEY,
    KEY_SIGNATURE,
    KEY_MEMORY_LIMIT,
    KEY_THREADS,
    KEY_BACKEND,
    KEY_BACKEND_OPTION,
    KEY_PLACE,
    KEY_COSTS,
    KEY_EXECUTOR,
    KEY_ISA,
    KEY_MEMORY,
    KEY_FUSION,
    KEY_CACHE,
    KEY_UNPACKED_WEIGHTS,
    KEY_WEIGHT_CACHE,
    KEY_POOL_LIMIT,
    KEY_TIMEOUT,
    KEY_SHAPE,
    KEY_LAYOUT,
    KEY_FLOAT_IO,
    KEY_FLOAT,
    KEY_MEAN,
    KEY_STD,
    KEY_BGR,
    KEY_RESIZE,
    KEY_SAMPLE_RATE,
    KEY_LABELS,
    KEY_TOP,
    KEY_THRESHOLD,
    KEY_BOXES,
    KEY_DRAW,
    KEY_DOT,
    KEY_RUNS,
    KEY_WARMUP,
    KEY_PROFILE,
    KEY_TRACE,
    KEY_HTML,
    KEY_TARGET,
    KEY_CAPACITY,
    KEY_TIME_LIMIT,
    KEY_EFFORT,
    KEY_SOLVER,
    KEY_INCLUSIVE,
    KEY_IGNORE_OFFSETS,
    KEY_TRAIN,
    KEY_DATA,
    KEY_TARGETS,
    KEY_VALIDATION_DATA,
    KEY_VALIDATION_TARGETS,
    KEY_VALIDATION_SPLIT,
    KEY_AUGMENT,
    KEY_NO_SHUFFLE,
    KEY_SEED,
    KEY_CLASSES,
    KEY_TRAIN_ALL,
    KEY_TRAIN_LAST,
    KEY_TRAIN_NODES,
    KEY_TRAINABLE,
    KEY_BIASES_ONLY,
    KEY_TIE,
    KEY_FROM_SCRATCH,
    KEY_LIST_PARAMETERS,
    KEY_LOSS,
    KEY_LOSS_OUTPUT,
    KEY_REDUCTION,
    KEY_OPTIMIZER,
    KEY_LEARNING_RATE,
    KEY_PRETRAINED_RATE_FACTOR,
    KEY_SCHEDULE,
    KEY_WARMUP_STEPS,
    KEY_MOMENTUM,
    KEY_BETA1,
    KEY_BETA2,
    KEY_EPSILON,
    KEY_WEIGHT_DECAY,
    KEY_CLIP_NORM,
    KEY_BATCH_SIZE,
    KEY_MICRO_BATCH_SIZE,
    KEY_EPOCHS,
    KEY_CHECKPOINT,
    KEY_CHECKPOINT_EVERY,
    KEY_STORE_OPTIONS,
    KEY_GRADIENTS,
    KEY_TYPE,
    KEY_IO_TYPE,
    KEY_INPUT_TYPE,
    KEY_OUTPUT_TYPE,
    KEY_SAMPLES,
    KEY_KEEP_FLOAT,
    KEY_RESET_STATE,
    KEY_RANGES,
    KEY_SAVE_RANGES,
    KEY_STREAM,
    KEY_CARRY,
    KEY_HOP,
    KEY_DUMP,
    KEY_AGAINST,
    KEY_TOLERANCE,
    KEY_COUNT
};

struct option_row {
    enum option_key key;
    unsigned groups;
    const char *name;
    const char *value; // NULL for a flag
    const char *help;
};

// In the order of the help. The last has no name.
extern const struct option_row option_rows[];

#endif
