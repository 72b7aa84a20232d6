; Each `@test_*` takes nothing and returns an i64. LLVM's own code must agree with the interpreter.
target triple = "x86_64-unknown-linux-gnu"

%pair = type { i8, i64 }
%"odd name" = type <{ i8, i32, [2 x i16] }>

@pairs = global [2 x %pair] [%pair { i8 1, i64 20 }, %pair { i8 3, i64 400 }]
@packed = constant %"odd name" <{ i8 1, i32 -2, [2 x i16] [i16 3, i16 4] }>
@text = private constant [4 x i8] c"a\0A\\\00"
@second = global ptr getelementptr inbounds ([2 x %pair], ptr @pairs, i64 0, i64 1, i32 1)
@other = alias [2 x %pair], ptr @pairs
@labels = constant [2 x ptr] [ptr blockaddress(@test_goto, %a), ptr blockaddress(@test_goto, %b)]
@relative = private constant [1 x i32] [i32 trunc (i64 sub (i64 ptrtoint (ptr @text to i64), i64 ptrtoint (ptr @relative to i64)) to i32)]

define i64 @test_layout() {
  %p = load ptr, ptr @second
  %a = load i64, ptr %p
  %q = getelementptr %"odd name", ptr @packed, i32 0, i32 2, i8 1
  %b = load i16, ptr %q, align 1
  %c = sext i16 %b to i64
  %whole = load %pair, ptr @other
  %d = extractvalue %pair %whole, 1
  %ac = add nuw nsw i64 %a, %c
  %r = add i64 %ac, %d
  ret i64 %r ; gives 424
}

define i64 @test_relative() {
  %p = call ptr @llvm.load.relative.i32(ptr @relative, i32 0)
  %w = load i32, ptr %p, align 1
  %r = zext i32 %w to i64
  ret i64 %r ; gives 6031969
}

define i64 @test_goto() {
  %to = load ptr, ptr getelementptr (ptr, ptr @labels, i64 1)
  indirectbr ptr %to, [label %a, label %b]
a:
  br label %b
b:
  %r = phi i64 [ 1, %a ], [ 2, %0 ]
  ret i64 %r ; gives 2
}

define i64 @test_vectors() {
  %v = insertelement <4 x i16> <i16 1, i16 2, i16 3, i16 poison>, i16 -4, i32 3
  %s = shufflevector <4 x i16> %v, <4 x i16> zeroinitializer, <4 x i32> <i32 3, i32 4, i32 1, i32 0>
  %t = icmp sgt <4 x i16> %s, zeroinitializer
  %m = bitcast <4 x i1> %t to i4
  %sum = call i16 @llvm.vector.reduce.add.v4i16(<4 x i16> %s)
  %w = bitcast <4 x i16> %s to <2 x i32>
  %hi = extractelement <2 x i32> %w, i16 1
  %a = zext i4 %m to i64
  %b = sext i16 %sum to i64
  %c = zext i32 %hi to i64
  %ab = mul i64 %a, %b
  %r = add i64 %ab, %c
  ret i64 %r ; gives 65526
}

define i64 @test_wide() {
  %p = call { i72, i1 } @llvm.umul.with.overflow.i72(i72 1180591620717411303425, i72 5)
  %v = extractvalue { i72, i1 } %p, 0
  %o = extractvalue { i72, i1 } %p, 1
  %f = call i72 @llvm.fshl.i72(i72 %v, i72 %v, i72 2)
  %n = trunc i72 %f to i64
  %r = select i1 %o, i64 %n, i64 0
  ret i64 %r ; gives 21
}

define i64 @test_floats() {
  %a = call i8 @llvm.fptosi.sat.i8.f64(double 1.0e+3)
  %m = call float @llvm.minnum.f32(float 0x7FF8000000000000, float -2.5)
  %b = fptosi float %m to i8
  %c = call i8 @llvm.scmp.i8.i32(i32 -1, i32 1)
  %ab = add i8 %a, %b
  %abc = add i8 %ab, %c
  %r = sext i8 %abc to i64
  ret i64 %r ; gives 124
}

define i64 @test_atomics() {
  %cell = alloca i64
  store atomic i64 5, ptr %cell release, align 8
  %old = atomicrmw umax ptr %cell, i64 9 seq_cst
  %x = cmpxchg ptr %cell, i64 9, i64 30 acq_rel monotonic
  fence acquire
  %new = load volatile i64, ptr %cell
  %r = add i64 %old, %new
  ret i64 %r ; gives 35
}

define i64 @test_forward_references() {
  br label %"late block"
early:
  %r = extractvalue { i64, i64 } %both, 1
  switch i64 %r, label %never [ i64 7, label %done  i64 8, label %done ]
"late block":
  %both = insertvalue { i64, i64 } undef, i64 7, 1
  br label %early
never:
  unreachable
done:
  %same = phi i64 [ %r, %early ], [ %r, %early ]
  %kept = call i64 asm "", "=r,0"(i64 %same)
  ret i64 %kept ; gives 7
}

define i64 @test_x86() {
  call void asm sideeffect ".p2align 4 # pad; more\0A\09nop; pause", ""()
  %m = call i32 @llvm.x86.sse.movmsk.ps(<4 x float> <float -0.0, float 1.0, float -2.0, float -3.0>)
  %r = zext i32 %m to i64
  ret i64 %r ; gives 13
}

declare i32 @llvm.x86.sse.movmsk.ps(<4 x float>)
declare ptr @llvm.load.relative.i32(ptr, i32)
declare i16 @llvm.vector.reduce.add.v4i16(<4 x i16>)
declare { i72, i1 } @llvm.umul.with.overflow.i72(i72, i72)
declare i72 @llvm.fshl.i72(i72, i72, i72)
declare i8 @llvm.fptosi.sat.i8.f64(double)
declare float @llvm.minnum.f32(float, float)
declare i8 @llvm.scmp.i8.i32(i32, i32)
