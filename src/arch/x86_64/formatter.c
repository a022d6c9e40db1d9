#include "arch/x86_64/formatter.h"

#include <Zydis/Zydis.h>

static void init_formatter(ZydisFormatter *formatter, enum assembly_syntax syntax)
{
    ZydisFormatterInit(formatter, syntax == SYNTAX_ATT ? ZYDIS_FORMATTER_STYLE_ATT
                                                       : ZYDIS_FORMATTER_STYLE_INTEL);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
                              ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED);
    ZydisFormatterSetProperty(formatter, ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED);
}

bool x86_format(struct span code, uint64_t address, enum assembly_syntax syntax, const char *target,
                struct buffer *text)
{
    ZydisDecoder decoder;
    ZydisFormatter formatter;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    init_formatter(&formatter, syntax);
    char line[256];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, code.data, code.size, &decoded, operands)) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
                                                      decoded.operand_count_visible, line,
                                                      sizeof line, address, NULL)))
        return false;
    const char *operand = target ? strrchr(line, ' ') : NULL;
    if (operand)
        buffer_format(text, "%.*s %s", (int)(operand - line), line, target);
    else
        buffer_format(text, "%s", line);
    return true;
}
