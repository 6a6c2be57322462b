// Models carry their labels in a zip archive at the end. Its directory gives positions either from
// the start of the file, and these must move, or from the start of the archive.
#include "base/arithmetic.h"
#include "base/error.h"
#include "formats/tflite/rewrite.h"
#include "formats/zip.h"

// Each number that is all ones in the entry is given in 64 bits in its Zip64 field, the offset
// last.
static tarsia_status shift_wide_offset(struct rewrite *rewrite, size_t position, size_t end) {
    const unsigned char *bytes = rewrite->file.bytes;
    const unsigned char *entry = bytes + position;
    const size_t skipped =
        sizeof(uint64_t) * ((load_32(entry + ENTRY_PACKED_SIZE) == UINT32_MAX) +
                            (load_32(entry + ENTRY_UNPACKED_SIZE) == UINT32_MAX));
    size_t field = position + ENTRY_BYTES + load_16(entry + ENTRY_NAME_LENGTH);
    end = min_size(end, field + load_16(entry + ENTRY_EXTRA_LENGTH));
    for (; field + EXTRA_HEADER_BYTES + skipped + sizeof(uint64_t) <= end;
         field += EXTRA_HEADER_BYTES + load_16(bytes + field + EXTRA_LENGTH)) {
        if (load_16(bytes + field) == EXTRA_TAG_ZIP64) {
            return rewrite_shift(rewrite, field + EXTRA_HEADER_BYTES + skipped, sizeof(uint64_t));
        }
    }
    return FAIL(rewrite->error, TARSIA_INVALID_MODEL,
                "damaged: expected a Zip64 offset in the entry at byte %zu, found none", position);
}

static tarsia_status shift_entries(struct rewrite *rewrite, size_t position, size_t end) {
    while (position < end) {
        const unsigned char *entry = rewrite->file.bytes + position;
        if (end - position < ENTRY_BYTES || !has_signature(entry, entry_signature)) {
            return FAIL(rewrite->error, TARSIA_INVALID_MODEL,
                        "damaged: expected an entry of the appended zip archive at byte %zu, "
                        "found none",
                        position);
        }
        if (load_32(entry + ENTRY_FILE_OFFSET) == UINT32_MAX) {
            TRY(shift_wide_offset(rewrite, position, end));
        } else {
            TRY(rewrite_shift(rewrite, position + ENTRY_FILE_OFFSET, sizeof(uint32_t)));
        }
        position += ENTRY_BYTES + load_16(entry + ENTRY_NAME_LENGTH) +
                    load_16(entry + ENTRY_EXTRA_LENGTH) + load_16(entry + ENTRY_COMMENT_LENGTH);
    }
    return TARSIA_OK;
}

// Zip tools turn to Zip64 from 2 or 4 GiB on, counting the model before the archive.
static tarsia_status shift_zip64(struct rewrite *rewrite, size_t end) {
    const unsigned char *bytes = rewrite->file.bytes;
    const size_t locator = end - ZIP64_LOCATOR_BYTES;
    const uint64_t wide_end = load_64(bytes + locator + ZIP64_LOCATOR_END_OFFSET);
    if (wide_end > locator || locator - wide_end < ZIP64_END_BYTES ||
        !has_signature(bytes + wide_end, zip64_end_signature)) {
        return TARSIA_OK;
    }
    const uint64_t directory = load_64(bytes + wide_end + ZIP64_END_DIRECTORY_OFFSET);
    if (directory > wide_end ||
        wide_end - directory != load_64(bytes + wide_end + ZIP64_END_DIRECTORY_SIZE)) {
        return TARSIA_OK;
    }
    TRY(shift_entries(rewrite, (size_t)directory, (size_t)wide_end));
    TRY(rewrite_shift(rewrite, (size_t)wide_end + ZIP64_END_DIRECTORY_OFFSET, sizeof(uint64_t)));
    TRY(rewrite_shift(rewrite, locator + ZIP64_LOCATOR_END_OFFSET, sizeof(uint64_t)));
    if (load_32(bytes + end + END_DIRECTORY_OFFSET) == UINT32_MAX) {
        return TARSIA_OK;
    }
    return rewrite_shift(rewrite, end + END_DIRECTORY_OFFSET, sizeof(uint32_t));
}

tarsia_status rewrite_shift_zip(struct rewrite *rewrite) {
    const size_t end = find_end(&rewrite->file);
    if (end < ZIP64_LOCATOR_BYTES) {
        return TARSIA_OK;
    }
    const unsigned char *record = rewrite->file.bytes + end;
    if (has_signature(record - ZIP64_LOCATOR_BYTES, zip64_signature)) {
        return shift_zip64(rewrite, end);
    }
    const size_t directory = load_32(record + END_DIRECTORY_OFFSET);
    if ((uint64_t)directory + load_32(record + END_DIRECTORY_SIZE) != end) {
        return TARSIA_OK;
    }
    TRY(shift_entries(rewrite, directory, end));
    return rewrite_shift(rewrite, end + END_DIRECTORY_OFFSET, sizeof(uint32_t));
}
