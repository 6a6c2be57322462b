// Writes a recording to a folder, and reads it back.
#include <ctype.h>
#include <float.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/allocation.h"
#include "common/foreign.h"
#include "common/json.h"
#include "common/writing.h"
#include "data/npy.h"
#include "model/recording.h"

static const char index_name[] = "index.json";

enum {
    // Of a tensor's name, in its file's.
    NAME_BYTES = 48
};

// The number makes it unique, and sorts the files in the order of the run.
static struct phrase file_name(const struct recording *recording, size_t number) {
    const char *name = recording->records[number].tensor.name;
    struct phrase file = {""};
    phrase_append(&file, "%04zu_", number);
    for (size_t index = 0; index < NAME_BYTES && name[index] != '\0'; index++) {
        phrase_append(&file, "%c", isalnum((unsigned char)name[index]) ? name[index] : '_');
    }
    phrase_append(&file, ".npy");
    return file;
}

static void write_index(FILE *stream, const struct recording *recording) {
    struct json json = {.stream = stream};
    json_begin_object(&json, NULL);
    json_begin_array(&json, "tensors");
    for (size_t number = 0; number < recording->count; number++) {
        const struct record *record = &recording->records[number];
        json_new_line(&json);
        json_begin_object(&json, NULL);
        json_string(&json, "file", file_name(recording, number).text);
        json_index(&json, "node", record->node);
        json_string(&json, "operator", record->operator_name);
        json_count(&json, "depth", record->depth);
        json_bool(&json, "is_output", record->is_output);
        json_tensor_members(&json, &record->tensor);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}

static bool write_file(FILE *stream, size_t number, const void *context) {
    const struct recording *recording = context;
    if (number == recording->count) {
        write_index(stream, recording);
    } else {
        const tarsia_tensor *tensor = &recording->records[number].tensor;
        npy_write(stream, tensor, tensor->data);
    }
    return true;
}

bool write_dump(const struct runner *runner, const char *folder) {
    struct recording recording = record_run(runner);
    const size_t count = recording.count + 1;
    char **paths = allocate(count, sizeof(*paths));
    for (size_t number = 0; number < recording.count; number++) {
        paths[number] = join_path(folder, file_name(&recording, number).text);
    }
    paths[recording.count] = join_path(folder, index_name);
    const bool done = make_folder(folder) &&
                      write_files((const char *const *)paths, count, write_file, &recording);
    note("%zu tensor%s listed in %s; keeping them all takes more time and memory", recording.count,
         recording.count == 1 ? " is" : "s are", paths[recording.count]);
    for (size_t number = 0; number < count; number++) {
        free(paths[number]);
    }
    free(paths);
    recording_release(&recording);
    return done;
}

bool is_dump(const char *path) {
    char *index = join_path(path, index_name);
    const bool exists = access(index, F_OK) == 0;
    free(index);
    return exists;
}

#ifdef HAVE_CJSON

#include "data/json_reader.h"

static void *own(struct recording *recording, void *block) {
    recording->blocks = make_room(recording->blocks, recording->block_count,
                                  &recording->block_capacity, sizeof(*recording->blocks));
    recording->blocks[recording->block_count++] = block;
    return block;
}

static bool read_values(const char *folder, const char *name, struct recording *recording,
                        tarsia_tensor *tensor) {
    char *path = join_path(folder, name);
    struct contents file;
    struct npy_array array;
    const bool done = read_file(path, &file) &&
                      (starts_with(&file, NPY_MAGIC) ||
                       FAIL("%s: expected a .npy array, found %s", path, name_foreign(&file))) &&
                      npy_parse(&file, &array);
    if (done) {
        tensor->type = array.type;
        tensor->shape = array.shape;
        tensor->data_bytes = tarsia_tensor_bytes(tensor);
        void *data = own(recording, allocate(tensor->data_bytes, 1));
        npy_copy(&array, data);
        tensor->data = data;
    }
    free(file.bytes);
    free(path);
    return done;
}

static bool read_quantization(const struct json_place *place, struct recording *recording,
                              tarsia_tensor *tensor) {
    const struct json_place scale_list = member_of(place, "scales");
    const struct json_place zero_list = member_of(place, "zero_points");
    const struct json_place axis_place = member_of(place, "axis");
    size_t count = 0;
    size_t zero_count = 0;
    uint64_t axis = 0;
    if (!read_array(&scale_list, &count) || !read_array(&zero_list, &zero_count) ||
        (count > 1 && !read_count(&axis_place, &axis))) {
        return false;
    }
    const bool fits_axis =
        axis < (uint64_t)tensor->shape.rank && count == (size_t)tensor->shape.dimensions[axis];
    if (count != zero_count || (count > 1 && !fits_axis)) {
        return refuse_value(place, "one scale and zero point, or one for each index of the axis");
    }
    float *scales = own(recording, allocate(count, sizeof(*scales)));
    int32_t *zero_points = own(recording, allocate(count, sizeof(*zero_points)));
    FOR_EACH_ITEM (item, &scale_list) {
        if (!(cJSON_GetNumberValue(item.value) > 0 && item.value->valuedouble <= FLT_MAX)) {
            return refuse_value(&item, "a scale above 0");
        }
        scales[item.index] = (float)item.value->valuedouble;
    }
    FOR_EACH_ITEM (item, &zero_list) {
        if (cJSON_GetNumberValue(item.value) != item.value->valueint) {
            return refuse_value(&item, "a whole number");
        }
        zero_points[item.index] = item.value->valueint;
    }
    tensor->quantization =
        (tarsia_quantization){(int32_t)count, (int32_t)axis, scales, zero_points};
    return true;
}

static bool read_record(const char *folder, const struct json_place *item,
                        struct recording *recording) {
    static const char *const members[] = {"file",  "name", "node",  "operator",     "is_output",
                                          "depth", "type", "shape", "quantization", NULL};
    if (!check_object(item, members, 2)) {
        return false;
    }
    const struct json_place file = member_of(item, "file");
    const struct json_place name = member_of(item, "name");
    const struct json_place node = member_of(item, "node");
    const struct json_place operator_name = member_of(item, "operator");
    const struct json_place is_output = member_of(item, "is_output");
    const struct json_place depth = member_of(item, "depth");
    const struct json_place quantization = member_of(item, "quantization");
    struct record record = {.tensor.name = "", .operator_name = "", .id = TARSIA_NONE};
    const char *path = "";
    uint64_t node_number = UINT64_MAX;
    uint64_t depth_number = 0;
    if (!read_string(&file, &path) || !read_string(&name, &record.tensor.name) ||
        !read_string(&operator_name, &record.operator_name) || !read_count(&node, &node_number) ||
        !read_count(&depth, &depth_number) || !read_flag(&is_output, &record.is_output)) {
        return false;
    }
    if (strchr(path, '/') != NULL) {
        return refuse_value(&file, "the name of a file in the dump's folder");
    }
    if (!read_values(folder, path, recording, &record.tensor) ||
        (quantization.value != NULL &&
         !read_quantization(&quantization, recording, &record.tensor))) {
        return false;
    }
    record.tensor.name = own(recording, copy_text(record.tensor.name));
    record.operator_name = own(recording, copy_text(record.operator_name));
    record.node = node_number > INT32_MAX ? TARSIA_NONE : (int32_t)node_number;
    record.depth = (size_t)depth_number;
    recording->records[recording->count++] = record;
    return true;
}

static bool read_records(const char *folder, const struct json_place *root,
                         struct recording *recording) {
    static const char *const members[] = {"tensors", NULL};
    const struct json_place tensors = member_of(root, "tensors");
    size_t count = 0;
    if (!check_object(root, members, 1) || !read_array(&tensors, &count)) {
        return false;
    }
    recording->records = allocate(count, sizeof(*recording->records));
    FOR_EACH_ITEM (item, &tensors) {
        if (!read_record(folder, &item, recording)) {
            return false;
        }
    }
    return true;
}

bool read_dump(const char *folder, struct recording *recording) {
    *recording = (struct recording){0};
    char *path = join_path(folder, index_name);
    struct contents file;
    struct json_place root = {0};
    const bool done = read_file(path, &file) && parse_json(path, (const char *)file.bytes, &root) &&
                      read_records(folder, &root, recording);
    cJSON_Delete(root.value);
    free(file.bytes);
    free(path);
    return done;
}

#else

bool read_dump(const char *folder, struct recording *recording) {
    *recording = (struct recording){0};
    return FAIL("%s: this build has no cJSON to read a dump's index", folder);
}

#endif
