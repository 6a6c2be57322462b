/* The MPS2 board's memory. The stack comes first, so that an overflow leaves the RAM. */
MEMORY {
    FLASH (rx) : ORIGIN = 0x00000000, LENGTH = 4M
    RAM (rw) : ORIGIN = 0x20000000, LENGTH = 4M
}

ENTRY(board_start)

SECTIONS {
    .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > FLASH
    .ARM.exidx : { *(.ARM.exidx*) } > FLASH
    .model : { *(.model) } > FLASH

    .stack (NOLOAD) : { stack_start = .; . += 16K; stack_end = .; } > RAM
    .data : { data_start = .; *(.data*) data_end = .; } > RAM AT > FLASH
    data_in_flash = LOADADDR(.data);
    .bss (NOLOAD) : { bss_start = .; *(SORT_BY_ALIGNMENT(.bss*)) *(COMMON) bss_end = .; } > RAM
}
