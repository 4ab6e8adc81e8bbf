# Follows the lines that take our shims off PATH. `go test` gets the flags that report each test,
# choose tests, shuffle and measure coverage. Without -count=1, Go would repeat a cached pass.
[ "$1" = test ] && [ -n "$GREENPROOF_RUN" ] && [ -z "$GREENPROOF_OWNER" ] || exec go "$@"
export GREENPROOF_OWNER=1
shift
unset IFS
case " $* " in *" -json "*) wants_json=1 ;; *) wants_json= ;; esac
case " $* " in *" -c "* | *" -list"* | *" -C "*) exec go test "$@" ;; esac
[ -z "$GREENPROOF_GO_RUN" ] || set -- "-run=$GREENPROOF_GO_RUN" "$@"
# The user's own profile takes the place of ours, and is copied afterwards.
own_profile= previous= tags= race=
for word; do
    case $previous in -coverprofile | --coverprofile) own_profile=$word ;; -tags | --tags) tags=-tags=$word ;; esac
    case $word in -coverprofile=* | --coverprofile=*) own_profile=${word#*=} ;; esac
    case $word in -tags=* | --tags=*) tags=$word ;; -race | --race) race=-race ;; esac
    previous=$word
done
[ -z "$GREENPROOF_GO_COVER" ] || set -- -coverpkg=./... "-coverprofile=$GREENPROOF_RUN/go-$$.covered" "$@"
if [ -n "$GREENPROOF_GO_SHUFFLE" ]; then
    set -- "-shuffle=$GREENPROOF_GO_SHUFFLE" "$@"
    : >"$GREENPROOF_RUN/shuffled"
fi
stored_flags=$(go env GOFLAGS)
# These go last, to overrule the user's own -count. With an @, it is the control: only the repeats.
case "$GREENPROOF_THREAD_SCHEDULE $* " in
    *" -args "*) ;;
    race_*@\ *) set -- "$@" -cpu=1 "-count=$(expr "$GREENPROOF_THREAD_SCHEDULE" : 'race_\([0-9]*\)')" ;;
    race_*) set -- "$@" -race -cpu=4 "-count=${GREENPROOF_THREAD_SCHEDULE#race_}" ;;
    one_cpu\ *) set -- "$@" -cpu=1 ;;
    threads_*@\ *) set -- "$@" -p=1 -parallel=1 ;;
    # Tests that the user runs one at a time are not at fault for needing that.
    threads_*) case "$GOMAXPROCS $stored_flags $* " in
        1\ * | *[\ -]-p[\ =]* | *-parallel* | *-test.parallel*) ;;
        *) set -- "$@" -p=4 "-parallel=${GREENPROOF_THREAD_SCHEDULE#threads_}" ;;
        esac ;;
esac
if [ -n "$GREENPROOF_ENTROPY" ]; then
    maps=$GREENPROOF_RUN/maps
    mkdir -p "$maps"
    [ -x "$maps/rewrite" ] ||
        (cd "$maps" && GO111MODULE=off GOFLAGS= go build -o rewrite "$gp_library/greenproof_guest/map_order.go")
    # vet does not see the files of an overlay.
    "$maps/rewrite" "$maps" >"$maps/overlay.json" && set -- "-overlay=$maps/overlay.json" -vet=off "$@"
fi
case $stored_flags in *-count*) ;; *) set -- -count=1 "$@" ;; esac
events=$GREENPROOF_RUN/go-$$.results
go test -json "$@" >"$events"
status=$?
[ -z "$GREENPROOF_GO_COVER" ] || [ ! -f "$own_profile" ] || cp "$own_profile" "$GREENPROOF_RUN/go-$$.covered"
if [ -n "$wants_json" ]; then
    cat "$events"
else
    sed -e '/^{/{' -e '/"Output":"/!d' -e 's/.*"Output":"\(.*\)\\n".*/\1/' -e '/^=== /d' \
        -e 's/\\t/    /g' -e 's/\\"/"/g' -e '}' "$events"
fi
[ -z "$GREENPROOF_GO_RUN" ] || exit $status

# Note the tests of each package that passed and ran none. Where the user chooses tests that is
# no fault, if m.Run was called: it ends by printing PASS.
words=" $stored_flags $* " chooses=
case $words in *[\ -]-run[\ =]* | *[\ -]-skip[\ =]* | *-test.run* | *-test.skip*) chooses=1 ;; esac
idle=$(awk -F'"' -v chooses=$chooses '
    $14 == "Test" || (chooses && $16 == "PASS\\n") { ran[$12] }
    $8 == "pass" && !($12 in ran) { print $12 }' "$events")
for package in $idle; do
    # The main file that Go writes for them lists the tests that the build tags leave.
    main=$(go list -test ${tags:+"$tags"} $race \
        -f "{{if eq .ImportPath \"$package.test\"}}{{index .GoFiles 0}}{{end}}" "$package" 2>/dev/null)
    case $words in *[\ -]-short[\ =]* | *-test.short*)
        (cd "$(go list -e -f '{{.Dir}}' "$package")" && set +f && grep -qi short ./*_test.go) && continue ;;
    esac
    [ ! -f "$main" ] || awk -F'"' -v package="$package" \
        '/^\t[{]"(Test|Example|Fuzz)/ { print "IDLE\t" package "::" $2 }' "$main" >>"$events"
done
exit $status
