; Calls the functions of callee.ll.

declare { i8, i64, i16, i32 } @many_results(i32)
declare signext i3 @odd_width(i3 signext, i40 zeroext)
declare <8 x i32> @long_vector(<8 x i32>, <3 x i16>)
declare preserve_mostcc void @keeps_most(ptr)
declare { float, double, float, double } @four_floats()
declare i136 @straddle(i64, i64, i136, i96)
declare i32 @printf(ptr, ...)

@format = private constant [16 x i8] c"%d %d %d %d %d\0A\00"
@more = private constant [13 x i8] c"%g %g %g %d\0A\00"

define i32 @main(i32 %one) {
  %buffer = alloca [2 x i8]
  %results = call { i8, i64, i16, i32 } @many_results(i32 4000)
  %a = extractvalue { i8, i64, i16, i32 } %results, 0
  %b = extractvalue { i8, i64, i16, i32 } %results, 1
  %c = extractvalue { i8, i64, i16, i32 } %results, 2
  %d = extractvalue { i8, i64, i16, i32 } %results, 3
  %a32 = zext i8 %a to i32
  %b32 = trunc i64 %b to i32
  %c32 = zext i16 %c to i32
  %ab = add i32 %a32, %b32
  %cd = add i32 %c32, %d
  %sum = add i32 %ab, %cd

  %odd = call signext i3 @odd_width(i3 signext -3, i40 zeroext 549755813889)
  %odd32 = sext i3 %odd to i32
  %vector = call <8 x i32> @long_vector(<8 x i32> <i32 0, i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7>, <3 x i16> <i16 9, i16 18, i16 27>)
  %lane = extractelement <8 x i32> %vector, i32 7

  %kept = mul i32 %one, 21
  call preserve_mostcc void @keeps_most(ptr %buffer)
  %letter = load i8, ptr %buffer
  %letter32 = zext i8 %letter to i32
  call i32 (ptr, ...) @printf(ptr @format, i32 %sum, i32 %odd32, i32 %lane, i32 %kept, i32 %letter32)

  %floats = call { float, double, float, double } @four_floats()
  %second = extractvalue { float, double, float, double } %floats, 1
  %single = extractvalue { float, double, float, double } %floats, 2
  %third = fpext float %single to double
  %fourth = extractvalue { float, double, float, double } %floats, 3
  %wide = call i136 @straddle(i64 0, i64 0, i136 u0x70000000000000000, i96 u0x460000000000000000)
  %high = lshr i136 %wide, 64
  %high32 = trunc i136 %high to i32
  call i32 (ptr, ...) @printf(ptr @more, double %second, double %third, double %fourth, i32 %high32)
  ret i32 0
}
