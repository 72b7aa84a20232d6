; Signatures that C has no way to write. caller.ll calls them.

define { i8, i64, i16, i32 } @many_results(i32 %n) {
  %a = insertvalue { i8, i64, i16, i32 } { i8 1, i64 20, i16 300, i32 0 }, i32 %n, 3
  ret { i8, i64, i16, i32 } %a
}

define signext i3 @odd_width(i3 signext %a, i40 zeroext %b) {
  %low = trunc i40 %b to i3
  %sum = add i3 %a, %low
  ret i3 %sum
}

define <8 x i32> @long_vector(<8 x i32> %a, <3 x i16> %b) {
  %last = extractelement <3 x i16> %b, i32 2
  %wide = zext i16 %last to i32
  %old = extractelement <8 x i32> %a, i32 5
  %sum = add i32 %old, %wide
  %new = insertelement <8 x i32> %a, i32 %sum, i32 7
  ret <8 x i32> %new
}

define preserve_mostcc void @keeps_most(ptr %p) {
  call i32 (ptr, i64, ptr, ...) @snprintf(ptr %p, i64 2, ptr @letter, i32 99)
  ret void
}

; The last two come back on the x87 stack.
define { float, double, float, double } @four_floats() {
  ret { float, double, float, double } { float 0.5, double 1.5, float 4.5, double 7.0 }
}

; The last argument is half in a register and half on the stack.
define i136 @straddle(i64 %a, i64 %b, i136 %c, i96 %d) {
  %wide = zext i96 %d to i136
  %sum = add i136 %c, %wide
  ret i136 %sum
}

@letter = private constant [3 x i8] c"%c\00"
declare i32 @snprintf(ptr, i64, ptr, ...)
