// The release of onert whose interface this is.
#ifndef TARSIA_NNFW_VERSION_H
#define TARSIA_NNFW_VERSION_H

// 0xMMmmmmPP: major, minor and patch. This is 1.31.0.
#define NNFW_VERSION 0x01001F00

#endif
