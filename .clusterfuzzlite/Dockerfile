FROM gcr.io/oss-fuzz-base/base-builder-rust
COPY . $SRC/phizz
WORKDIR $SRC/phizz
COPY .clusterfuzzlite/build.sh $SRC/
