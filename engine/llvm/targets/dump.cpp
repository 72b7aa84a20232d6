// Prints what LLVM's tables say of a target, one line for each register class and opcode, as
// `HEADING:WORD`. `generate` groups the lines into a target description.

#include <llvm/MC/MCInstrInfo.h>
#include <llvm/MC/MCRegisterInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/Regex.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/TargetParser/Triple.h>
#include <map>

using namespace llvm;

namespace {

// Scalable vectors, tiles, AVX-512 and x87 are left out. They then count as having effects.
const Regex OmittedClass("^(ZZZ|anonymous|ZPR|ZZR|PPR|PNR|MPR|ZTR|FIXED_|VR$|VRM|VRN|VRNo|VM|VK|VR512|TILE|RST|"
                         "VR(128|256)X|FR(16|32|64)X|VR64)");
const Regex OmittedOpcode("_(ND|NF|EVEX|REV)|^(PseudoV|CV_|TH_|QC_|NDS_|SF_|CCMP|CTEST|CFCMOV)|"
                          "Z(128|256)?(rr|rm|mr|ri|mi)|_F(p|P|r|Pr)?(ST|I|[0-9]|$)");
// LLVM also calls an opcode commutable if swapping its inputs makes it another one.
const Regex Commutative("^(G_|V?P?|F|I)(ADD|ADC|AND[^N]|AND$|OR[^N]|OR$|XOR|EOR|MUL|TEST|CMPEQ|AVG|"
                        "[SU]?M(IN|AX)([CSU]|$)|MADDWD|SADBW)");
const Regex NotCommutative("_Int|ADDSUB|MULHSU|_UW|MULX");
// In these the memory form is not the register form on a loaded value.
const Regex NeverFolded("^(BT|XCHG|XADD|CMPXCHG|V?INSERTPS|MOVBE|POP|PUSH|V?P?MASKMOV|VP?GATHER)");
const Regex FoldedStore("^(MOV(8|16|32|64)mi|SETCCm)");

struct Tables {
    const MCInstrInfo &instructions;
    const MCRegisterInfo &registers;
    std::map<std::string, unsigned> opcodes;

    const MCRegisterClass *classOf(const MCOperandInfo &operand) const {
        bool known = operand.RegClass >= 0 && !(operand.Flags & 1) &&
                     operand.RegClass < int(registers.getNumRegClasses());
        return known ? &registers.getRegClass(operand.RegClass) : nullptr;
    }

    StringRef className(const MCOperandInfo &operand) const {
        return classOf(operand) ? registers.getRegClassName(classOf(operand)) : "";
    }
};

std::string effects(const MCInstrDesc &desc) {
    std::string words;
    if (desc.isCall())
        words += " call";
    if (desc.isReturn())
        words += " return";
    else if (desc.isBranch())
        words += " branch";
    if (desc.isBarrier() && (desc.isReturn() || desc.isBranch()))
        words += " barrier";
    if (desc.isCall() || desc.isReturn())
        return words + " operands=" + std::to_string(desc.getNumOperands());
    if (!words.empty())
        return words;
    if (desc.hasUnmodeledSideEffects() || desc.mayStore())
        return " effects";
    return desc.mayLoad() ? " reads" : " pure";
}

std::string operandFacts(const Tables &tables, StringRef name, const MCInstrDesc &desc) {
    std::string words, widths;
    bool narrow = false;
    for (unsigned index = 0; index < desc.getNumOperands(); index++) {
        const MCOperandInfo &operand = desc.operands()[index];
        bool scalar = tables.className(operand).starts_with("FR");
        narrow |= scalar;
        widths += index ? "," : " widths=";
        widths += std::to_string(scalar ? tables.classOf(operand)->getSizeInBits() : 0);
        if (int def = desc.getOperandConstraint(index, MCOI::TIED_TO); def >= 0)
            words += " tied=" + std::to_string(def) + "," + std::to_string(index);
    }
    if (desc.isCommutable() && desc.getNumOperands() == desc.getNumDefs() + 2 &&
        desc.operands().back().OperandType != MCOI::OPERAND_IMMEDIATE &&
        tables.className(desc.operands().back()) == tables.className(*(desc.operands().end() - 2)) &&
        Commutative.match(name) && !NotCommutative.match(name))
        words += " commutes";
    if (size_t count = desc.implicit_uses().size() + desc.implicit_defs().size())
        words += " implicit=" + std::to_string(count);
    return words + (narrow ? widths : "");
}

// An x86 memory form is named as its register form is, with an `m` for an `r`.
void printFold(const Tables &tables, StringRef name, const MCInstrDesc &desc) {
    const unsigned AddressOperands = 5;
    size_t letter = name.find('m');
    unsigned at = 0;
    while (at < desc.getNumOperands() && desc.operands()[at].OperandType != MCOI::OPERAND_MEMORY)
        at++;
    if (letter == StringRef::npos || at == desc.getNumOperands() || NeverFolded.match(name))
        return;
    std::string plain = name.str();
    plain[letter] = 'r';
    auto found = tables.opcodes.find(plain);
    if (found == tables.opcodes.end())
        return;
    const MCInstrDesc &other = tables.instructions.get(found->second);
    unsigned added = other.getNumOperands() + AddressOperands - desc.getNumOperands();
    const char *role = nullptr;
    if (desc.mayLoad() && !desc.mayStore() && added == 1 && at >= other.getNumDefs())
        role = "load";
    else if (desc.mayLoad() && desc.mayStore() && added == 2 && at == 0)
        role = "update";
    else if (FoldedStore.match(name))
        role = "store";
    if (!role)
        return;
    const MCRegisterClass *held = tables.classOf(other.operands()[at]);
    outs() << "folded " << role << ' ' << at << ' ' << (held ? held->getSizeInBits() : 64) << ':'
           << name << '=' << plain << '\n';
}

} // namespace

int main(int, char **arguments) {
    InitializeAllTargetInfos();
    InitializeAllTargetMCs();
    bool generic = StringRef(arguments[1]) == "generic";
    Triple triple(generic ? "riscv64" : arguments[1]);
    std::string error;
    const Target *target = TargetRegistry::lookupTarget("", triple, error);
#if LLVM_VERSION_MAJOR >= 22
    Tables tables{*target->createMCInstrInfo(), *target->createMCRegInfo(triple), {}};
#else
    Tables tables{*target->createMCInstrInfo(), *target->createMCRegInfo(triple.str()), {}};
#endif
    for (unsigned opcode = 0; opcode < tables.instructions.getNumOpcodes(); opcode++)
        tables.opcodes[tables.instructions.getName(opcode).str()] = opcode;
    for (const MCRegisterClass &set : tables.registers.regclasses()) {
        StringRef name = tables.registers.getRegClassName(&set);
        // RISC-V's general registers have no fixed size.
        unsigned bits = set.getSizeInBits() ? set.getSizeInBits() : name.contains("Pair") ? 128 : 64;
        if (!generic && !name.contains("_with_") && !name.contains("_and_") &&
            (triple.isX86() || !OmittedClass.match(name)))
            outs() << "classes " << bits << ':' << name.lower() << '\n';
    }
    for (auto &[name, opcode] : tables.opcodes) {
        const MCInstrDesc &desc = tables.instructions.get(opcode);
        auto omitted = [&](auto &operand) { return OmittedClass.match(tables.className(operand)); };
        if (desc.isPreISelOpcode() != generic || opcode <= tables.opcodes["COPY"] ||
            (!generic && (OmittedOpcode.match(name) || any_of(desc.operands(), omitted))))
            continue;
        outs() << "opcodes" << effects(desc) << operandFacts(tables, name, desc) << ':' << name << '\n';
        if (triple.isX86())
            printFold(tables, name, desc);
    }
}
