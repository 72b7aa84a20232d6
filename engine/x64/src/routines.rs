//! Short routines that no library has. An object gets its own copy of those that it calls.

use crate::code::{Code, Unwind};
use crate::registers::{RBP, RSP};

/// What the name of every routine starts with.
pub const PREFIX: &str = "phizz.";
/// Takes the address of a thread-local's descriptor in `rax`, and leaves the variable's there. It
/// keeps every other register, the flags, and the red zone below its return address.
pub const THREAD_ADDRESS: &str = "phizz.thread_address";

/// `fld` of the first and of the second `long double` argument.
const PUSH_FIRST: &[u8] = &[0xdb, 0x6c, 0x24, 0x08];
const PUSH_SECOND: &[u8] = &[0xdb, 0x6c, 0x24, 0x18];
const RETURN: &[u8] = &[0xc3];

/// The code of the routine called `name`. Those for x87 floats follow the calling convention.
pub fn code(name: &str) -> Option<Code> {
    let instructions: &[&[u8]] = match name {
        THREAD_ADDRESS => return Some(thread_address()),
        "phizz.x87.add" => &[PUSH_FIRST, PUSH_SECOND, &[0xde, 0xc1]],
        "phizz.x87.sub" => &[PUSH_FIRST, PUSH_SECOND, &[0xde, 0xe9]],
        "phizz.x87.mul" => &[PUSH_FIRST, PUSH_SECOND, &[0xde, 0xc9]],
        "phizz.x87.div" => &[PUSH_FIRST, PUSH_SECOND, &[0xde, 0xf9]],
        // Gives a `float` that is below, at or above zero, or a NaN.
        "phizz.x87.compare" => &[
            PUSH_SECOND,
            PUSH_FIRST,
            &[0xdf, 0xe9],             // fucomip st1
            &[0xdd, 0xd8],             // fstp st0
            &[0x0f, 0x9a, 0xc1],       // setp cl
            &[0x0f, 0x97, 0xc0],       // seta al
            &[0x1c, 0x00],             // sbb al, 0
            &[0x0f, 0xbe, 0xc0],       // movsx eax, al
            &[0xf3, 0x0f, 0x2a, 0xc0], // cvtsi2ss xmm0, eax
            &[0x84, 0xc9],             // test cl, cl
            &[0x74, 0x04],             // jz over the next
            &[0x66, 0x0f, 0x76, 0xc0], // pcmpeqd xmm0, xmm0
        ],
        "phizz.x87.from_double" => &[
            &[0xf2, 0x0f, 0x11, 0x44, 0x24, 0xf8], // movsd [rsp - 8], xmm0
            &[0xdd, 0x44, 0x24, 0xf8],             // fld qword [rsp - 8]
        ],
        "phizz.x87.to_double" => &[
            PUSH_FIRST,
            &[0xdd, 0x5c, 0x24, 0xf8],             // fstp qword [rsp - 8]
            &[0xf2, 0x0f, 0x10, 0x44, 0x24, 0xf8], // movsd xmm0, [rsp - 8]
        ],
        "phizz.x87.to_float" => &[
            PUSH_FIRST,
            &[0xd9, 0x5c, 0x24, 0xf8],             // fstp dword [rsp - 8]
            &[0xf3, 0x0f, 0x10, 0x44, 0x24, 0xf8], // movss xmm0, [rsp - 8]
        ],
        _ => return None,
    };
    let mut code = Code::default();
    code.put(&instructions.concat());
    code.put(RETURN);
    Some(code)
}

impl Code {
    fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
        self.instructions_end = self.bytes.len() as u32;
    }

    /// Adds an instruction after which the stack pointer is so far below the anchor.
    fn put_at_depth(&mut self, bytes: &[u8], depth: u32) {
        self.put(bytes);
        self.note(Unwind::Anchor(RSP, depth));
    }

    fn note(&mut self, change: Unwind) {
        self.unwinding.push((self.instructions_end, change));
    }

    /// `movaps` between every vector register and the stack.
    fn move_vectors(&mut self, opcode: u8) {
        for number in 0..16 {
            self.put(if number < 8 { &[] } else { &[0x44] });
            self.put(&[0x0f, opcode, 0x84 | (number & 7) << 3, 0x24]);
            self.put(&(16 * u32::from(number)).to_le_bytes());
        }
    }
}

/// In an executable the linker replaces the descriptor's address by the variable's distance from
/// the thread pointer, which is never positive. Otherwise the descriptor's function finds that
/// distance. It should keep all registers, but in glibc before 2.40 it may change the vector ones.
fn thread_address() -> Code {
    let mut code = Code::default();
    code.put_at_depth(&[0x48, 0x8d, 0x64, 0x24, 0x88], 128); // lea rsp, [rsp - 120]
    code.put_at_depth(&[0x51], 136); // push rcx
    code.put(&[0x48, 0x8d, 0x48, 0xff]); // lea rcx, [rax - 1]
    code.put(&[0x48, 0x0f, 0xc9]); // bswap rcx
    code.put(&[0x0f, 0xb6, 0xc9]); // movzx ecx, cl
    code.put(&[0xe3, 0]); // jrcxz ask

    let add = code.bytes.len();
    code.put(&[0x64, 0x48, 0x8b, 0x0c, 0x25, 0, 0, 0, 0]); // mov rcx, fs:[0]
    code.put(&[0x48, 0x8d, 0x04, 0x08]); // lea rax, [rax + rcx]
    code.put_at_depth(&[0x59], 128); // pop rcx
    code.put_at_depth(&[0x48, 0x8d, 0x64, 0x24, 0x78], 8); // lea rsp, [rsp + 120]
    code.put_at_depth(RETURN, 136);

    let ask = code.bytes.len();
    code.bytes[add - 1] = (ask - add) as u8;
    code.put_at_depth(&[0x9c], 144); // pushf
    code.put_at_depth(&[0x55], 152); // push rbp
    code.note(Unwind::Saved(RBP, 152));
    code.put(&[0x48, 0x89, 0xe5]); // mov rbp, rsp
    code.note(Unwind::Anchor(RBP, 152));
    code.put(&[0x48, 0x83, 0xe4, 0xf0]); // and rsp, -16
    code.put(&[0x48, 0x81, 0xec, 0, 1, 0, 0]); // sub rsp, 256
    code.move_vectors(0x29);
    code.put(&[0xff, 0x10]); // call [rax]
    code.move_vectors(0x28);
    code.put_at_depth(&[0xc9], 144); // leave
    code.put_at_depth(&[0x9d], 136); // popf
    code.put(&[0xe9]); // jmp add
    code.put(&(add as i32 - (code.bytes.len() as i32 + 4)).to_le_bytes());
    code
}
