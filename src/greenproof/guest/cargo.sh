# Follows the lines that take our shims off PATH. `cargo test` and `cargo nextest run` are made to
# name each test and the file that its binary starts from, and their output is kept.
unset IFS
gp_runner= gp_previous=
for gp_word; do
    case $gp_runner:$gp_previous:$gp_word in
    *:--no-run | *:--list | *:--help | *:-h | *:--message-format* | *:--format*) exec cargo "$@" ;;
    :--config:* | :--color:* | :-Z:* | :-C:* | :*:[-+]* | :*:nextest) ;;
    :nextest:run | :nextest:r) gp_runner=nextest ;;
    :*:test | :*:t) gp_runner=test ;;
    :*) exec cargo "$@" ;;
    esac
    gp_previous=$gp_word
done
[ -n "$gp_runner" ] && [ -n "$GREENPROOF_CARGO" ] && [ -z "$GREENPROOF_OWNER" ] || exec cargo "$@"
export GREENPROOF_OWNER=1 CARGO_TERM_QUIET=false NEXTEST_STATUS_LEVEL=all

gp_own= gp_last=$GREENPROOF_CARGO_FILTER gp_manifest=
[ $gp_runner = nextest ] || gp_own=--message-format=json-render-diagnostics
# The exit code is the same, and the tests after a red one are heard too.
case " $* " in
*" --fail-fast "* | *" --no-fail-fast "* | *" --max-fail"* | *" --ff "* | *" --nff "*) ;;
*) [ -n "$GREENPROOF_STOPS_AT_FAILURE" ] || gp_own="$gp_own --no-fail-fast" ;;
esac
# --exact: no doctest is among the chosen tests, so rustdoc need not start.
case "$gp_runner $gp_last $* " in
*" --lib "* | *" --bin"* | *" --test"[s\ =]* | *" --doc "* | *" --example"* | *" --bench"* | *" --all-targets "*) ;;
"test --exact "*) gp_own="$gp_own --tests" ;;
esac
if [ -n "$GREENPROOF_CARGO_SHUFFLE" ] && [ $gp_runner = test ]; then
    # libtest then takes unstable options. To the compiler, this names a crate that does not exist.
    export RUSTC_BOOTSTRAP="${RUSTC_BOOTSTRAP:-greenproof}" RUST_TEST_THREADS=1
    export RUST_TEST_SHUFFLE_SEED="$GREENPROOF_CARGO_SHUFFLE"
    case "$*" in *unstable-options*) ;; *) gp_last="$gp_last -Zunstable-options" ;; esac
    : >"$GREENPROOF_RUN/shuffled"
elif [ -n "$GREENPROOF_CARGO_THREADS" ]; then
    export RUST_TEST_THREADS="${RUST_TEST_THREADS:-$GREENPROOF_CARGO_THREADS}"
    export NEXTEST_TEST_THREADS="${NEXTEST_TEST_THREADS:-$GREENPROOF_CARGO_THREADS}"
fi

gp_own="$gp_own --"
for gp_word; do
    shift
    case $gp_previous:$gp_word in
    --manifest-path:* | *:--manifest-path=*) gp_manifest=${gp_word#--manifest-path=} ;;
    esac
    gp_previous=$gp_word
    case $gp_word in
    -q | --quiet | --status-level=*) ;;
    --) set -- "$@" ${gp_own:---} && gp_own= ;;
    --exact) [ -n "$GREENPROOF_CARGO_FILTER" ] || set -- "$@" "$gp_word" ;;
    *) set -- "$@" "$gp_word" ;;
    esac
done

gp_log=$GREENPROOF_RUN/cargo-$$
find "$(pwd -P)" \( -name '.?*' -o -name node_modules -o -path "$(pwd -P)/target" \) ! -path "$(pwd -P)" \
    -prune -o -name '*.rs' -print >"$gp_log.sources" 2>/dev/null
[ $gp_runner = test ] || cargo metadata --no-deps --offline --format-version 1 \
    ${gp_manifest:+--manifest-path "$gp_manifest"} >"$gp_log.results" 2>/dev/null
# Not a pipe, which a process that a test leaves behind would hold open.
cargo "$@" $gp_own $gp_last >>"$gp_log.results" 2>&1
gp_status=$?
sed -e '/^{"reason":/d' -e '/^{"packages":/d' "$gp_log.results"
exit $gp_status
