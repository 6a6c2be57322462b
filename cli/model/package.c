#include "model/package.h"

#include <stdlib.h>

#include "common/files.h"
#include "common/text.h"
#include "options/memory_limit.h"
#include "tarsia/package.h"

static bool check_output_file(const char *output, const char *folder, const tarsia_model *model) {
    bool is_free = true;
    const tarsia_package_file *file = NULL;
    for (size_t index = 0; output != NULL && (file = tarsia_package_file_at(model, index)) != NULL;
         index++) {
        char *path = join_path(folder, file->path);
        is_free = is_free && !is_same_file(path, output);
        free(path);
    }
    return is_free || FAIL("cannot write %s: it is part of the package being read", output);
}

bool open_model(const struct arguments *arguments, tarsia_model **model) {
    tarsia_error error;
    const tarsia_model_options options = model_options(arguments);
    return succeeded(tarsia_model_open_file(arguments->model, &options, model, &error), &error) &&
           check_output_file(arguments->output_file, arguments->model, *model) &&
           check_output_file(arguments->page_file, arguments->model, *model);
}

size_t model_file_bytes(const tarsia_model *model) {
    size_t bytes = 0;
    if (tarsia_package_file_at(model, 0) == NULL) {
        tarsia_model_bytes(model, &bytes);
    }
    const tarsia_package_file *file = NULL;
    for (size_t index = 0; (file = tarsia_package_file_at(model, index)) != NULL; index++) {
        bytes += file->bytes;
    }
    return bytes;
}

void print_package(const tarsia_model *model) {
    const tarsia_package_file *file = NULL;
    for (size_t index = 0; (file = tarsia_package_file_at(model, index)) != NULL; index++) {
        printf("%s      %s: %s, %s\n", index == 0 ? "files\n" : "", printable(file->path).text,
               file->kind, bytes_phrase(file->bytes).text);
    }
    const tarsia_package_setting *setting = NULL;
    for (size_t index = 0; (setting = tarsia_package_setting_at(model, index)) != NULL; index++) {
        printf("%s      %s=%s%s\n", index == 0 ? "settings\n" : "", printable(setting->key).text,
               printable(setting->value).text, setting->is_used ? "" : " (not used)");
    }
}

void json_package(struct json *json, const tarsia_model *model) {
    if (tarsia_package_file_at(model, 0) == NULL) {
        return;
    }
    json_begin_object(json, "package");
    json_begin_array(json, "files");
    const tarsia_package_file *file = NULL;
    for (size_t index = 0; (file = tarsia_package_file_at(model, index)) != NULL; index++) {
        json_begin_object(json, NULL);
        json_string(json, "path", file->path);
        json_string(json, "kind", file->kind);
        json_count(json, "bytes", file->bytes);
        json_end_object(json);
    }
    json_end_array(json);
    json_begin_array(json, "settings");
    const tarsia_package_setting *setting = NULL;
    for (size_t index = 0; (setting = tarsia_package_setting_at(model, index)) != NULL; index++) {
        json_begin_object(json, NULL);
        json_string(json, "key", setting->key);
        json_string(json, "value", setting->value);
        json_bool(json, "used", setting->is_used);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}
