// The zip archive at the end of a model. Its members are copied as they are, packed or not.
#include "base/crc.h"
#include "base/error.h"
#include "formats/tflite/export/export.h"
#include "formats/zip.h"

enum {
    // The checksum and the sizes follow the contents, perhaps after a signature.
    FLAG_DESCRIPTOR = 1 << 3,
    DESCRIPTOR_BYTES = 12,
    // Version 1.0, which suffices for a file that is only stored.
    STORED_VERSION = 10,
    // 1 January 1980, the earliest: an export does not depend on the clock.
    FIRST_DATE = 0x21,
};

static void store(unsigned char *bytes, size_t size, size_t value) {
    const uint32_t number = (uint32_t)value;
    memcpy(bytes, &number, size);
}

static tarsia_status refuse_damaged(const struct export *export, size_t position) {
    return FAIL(export->error, TARSIA_INVALID_MODEL,
                "damaged: expected a member of the appended zip archive at byte %zu, found none",
                position);
}

// Finds the contents, which end before `limit`. Offsets count from `base`.
static tarsia_status find_contents(struct export *export, size_t base, size_t limit,
                                   struct archive_member *member) {
    const unsigned char *file = export->request->file.bytes;
    const unsigned char *entry = member->entry.bytes;
    const size_t start = saturating_add(base, load_32(entry + ENTRY_FILE_OFFSET));
    if (saturating_add(start, LOCAL_BYTES) > limit ||
        !has_signature(file + start, local_signature)) {
        return refuse_damaged(export, start);
    }
    size_t end = saturating_add(start + LOCAL_BYTES + load_16(file + start + LOCAL_NAME_LENGTH) +
                                    load_16(file + start + LOCAL_EXTRA_LENGTH),
                                load_32(entry + ENTRY_PACKED_SIZE));
    if ((load_16(entry + ENTRY_FLAGS) & FLAG_DESCRIPTOR) != 0 && end <= limit) {
        end += DESCRIPTOR_BYTES +
               (has_signature(file + end, descriptor_signature) ? SIGNATURE_BYTES : 0);
    }
    if (end > limit) {
        return refuse_damaged(export, start);
    }
    member->contents = (struct mapped_file){file + start, end - start};
    export->archive.start = min_size(export->archive.start, start);
    return TARSIA_OK;
}

static tarsia_status read_members(struct export *export, size_t end) {
    const unsigned char *file = export->request->file.bytes;
    struct archive *archive = &export->archive;
    const size_t directory = end - load_32(file + end + END_DIRECTORY_SIZE);
    const size_t base = directory - load_32(file + end + END_DIRECTORY_OFFSET);
    size_t position = directory;
    for (; archive->count < load_16(file + end + END_ENTRIES); archive->count++) {
        const unsigned char *entry = file + position;
        if (end - position < ENTRY_BYTES || !has_signature(entry, entry_signature)) {
            return refuse_damaged(export, position);
        }
        const size_t name_bytes = load_16(entry + ENTRY_NAME_LENGTH);
        const size_t size = ENTRY_BYTES + name_bytes + load_16(entry + ENTRY_EXTRA_LENGTH) +
                            load_16(entry + ENTRY_COMMENT_LENGTH);
        if (size > end - position) {
            return refuse_damaged(export, position);
        }
        struct archive_member *member = &archive->members[archive->count];
        *member = (struct archive_member){
            {entry, size}, .name = (const char *)entry + ENTRY_BYTES, .name_bytes = name_bytes};
        TRY(find_contents(export, base, directory, member));
        position += size;
    }
    archive->comment =
        (struct mapped_file){file + end + END_BYTES, load_16(file + end + END_COMMENT_LENGTH)};
    return TARSIA_OK;
}

// Weights may happen to look like an end record, but will not lead to a directory as well.
static bool leads_to_directory(const unsigned char *file, size_t end) {
    const size_t size = load_32(file + end + END_DIRECTORY_SIZE);
    return size >= ENTRY_BYTES && size <= end &&
           load_32(file + end + END_DIRECTORY_OFFSET) <= end - size &&
           has_signature(file + end - size, entry_signature);
}

tarsia_status archive_read(struct export *export) {
    const struct mapped_file file = export->request->file;
    const struct flatbuffer buffer = flatbuffer_make(file.bytes, file.size);
    const size_t end = find_end(&buffer);
    if (end >= ZIP64_LOCATOR_BYTES &&
        has_signature(file.bytes + end - ZIP64_LOCATOR_BYTES, zip64_signature)) {
        return FAIL(export->error, TARSIA_UNSUPPORTED,
                    "expected a plain zip archive after the model, found a Zip64 one");
    }
    const bool is_present = end != 0 && leads_to_directory(file.bytes, end);
    const size_t count = is_present ? load_16(file.bytes + end + END_ENTRIES) : 0;
    export->archive =
        (struct archive){file.size, .members = draft_allocate(&export->drafter, count + 1,
                                                              sizeof(struct archive_member))};
    if (export->archive.members == NULL) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    return is_present ? read_members(export, end) : TARSIA_OK;
}

tarsia_status archive_add(struct export *export, const char *name, const void *bytes, size_t size) {
    const size_t name_bytes = strlen(name);
    unsigned char *local = draft_allocate(&export->drafter, LOCAL_BYTES + name_bytes + size + 1, 1);
    unsigned char *entry = draft_allocate(&export->drafter, ENTRY_BYTES + name_bytes + 1, 1);
    if (local == NULL || entry == NULL) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    struct crc_tables tables;
    crc_make_tables(&tables);
    memcpy(local, local_signature, SIGNATURE_BYTES);
    store(local + LOCAL_VERSION, sizeof(uint16_t), STORED_VERSION);
    store(local + LOCAL_DATE, sizeof(uint16_t), FIRST_DATE);
    store(local + LOCAL_CRC, sizeof(uint32_t), crc_extend(&tables, 0, bytes, size));
    store(local + LOCAL_PACKED_SIZE, sizeof(uint32_t), size);
    store(local + LOCAL_UNPACKED_SIZE, sizeof(uint32_t), size);
    store(local + LOCAL_NAME_LENGTH, sizeof(uint16_t), name_bytes);
    memcpy(local + LOCAL_BYTES, name, name_bytes + 1);
    memcpy(local + LOCAL_BYTES + name_bytes, bytes, size);

    memcpy(entry, entry_signature, SIGNATURE_BYTES);
    store(entry + ENTRY_MAKER_VERSION, sizeof(uint16_t), STORED_VERSION);
    memcpy(entry + ENTRY_VERSION, local + LOCAL_VERSION, LOCAL_BYTES - LOCAL_VERSION);
    memcpy(entry + ENTRY_BYTES, name, name_bytes + 1);
    export->archive.members[export->archive.count++] =
        (struct archive_member){{entry, ENTRY_BYTES + name_bytes},
                                {local, LOCAL_BYTES + name_bytes + size},
                                name,
                                name_bytes,
                                false};
    return TARSIA_OK;
}

// Offsets count from the start of the file, which every reader accepts.
tarsia_status archive_make_directory(struct export *export, size_t start,
                                     struct mapped_file *directory) {
    const struct archive *archive = &export->archive;
    size_t most_bytes = END_BYTES + archive->comment.size;
    for (size_t index = 0; index < archive->count; index++) {
        most_bytes += archive->members[index].entry.size;
    }
    unsigned char *bytes = draft_allocate(&export->drafter, most_bytes, 1);
    if (bytes == NULL) {
        return FAIL_OUT_OF_MEMORY(export->error);
    }
    size_t used = 0;
    size_t count = 0;
    for (size_t index = 0; index < archive->count; index++) {
        const struct archive_member *member = &archive->members[index];
        if (!member->is_dropped) {
            memcpy(bytes + used, member->entry.bytes, member->entry.size);
            store(bytes + used + ENTRY_FILE_OFFSET, sizeof(uint32_t), start);
            start = saturating_add(start, member->contents.size);
            used += member->entry.size;
            count++;
        }
    }
    if (start >= UINT32_MAX || count >= UINT16_MAX) {
        return FAIL(export->error, TARSIA_UNSUPPORTED,
                    "expected the model's files to fit a plain zip archive, found too many bytes "
                    "or files");
    }
    unsigned char *end = bytes + used;
    memcpy(end, end_signature, SIGNATURE_BYTES);
    store(end + END_DISK_ENTRIES, sizeof(uint16_t), count);
    store(end + END_ENTRIES, sizeof(uint16_t), count);
    store(end + END_DIRECTORY_SIZE, sizeof(uint32_t), used);
    store(end + END_DIRECTORY_OFFSET, sizeof(uint32_t), start);
    store(end + END_COMMENT_LENGTH, sizeof(uint16_t), archive->comment.size);
    if (archive->comment.size != 0) {
        memcpy(end + END_BYTES, archive->comment.bytes, archive->comment.size);
    }
    *directory =
        (struct mapped_file){bytes, count != 0 ? used + END_BYTES + archive->comment.size : 0};
    return TARSIA_OK;
}
