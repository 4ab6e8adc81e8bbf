# Follows the lines that take our shims off PATH. An `env -i` that starts a test runner keeps what
# leads the runner to us. Any other is left as it is, since it may be the thing under test.
unset IFS
gp_env=$(command -v env)
PATH=$gp_whole_path
case $1 in -i | - | --ignore-environment) ;; *) exec "$gp_env" "$@" ;; esac
case $2 in -*) exec "$gp_env" "$@" ;; esac
[ -z "$GREENPROOF_OWNER" ] || exec "$gp_env" "$@"
for gp_word; do
    case ${gp_word##*/} in
    pytest | py.test | unittest | tox | nox | jest | vitest | npm | pnpm | yarn | go | cargo | mvn | mvnw | gradle | gradlew)
        shift
        for gp_name in $("$gp_env" | sed -n 's/^\(GREENPROOF_[A-Z_]*\)=.*/\1/p'); do
            eval "set -- \"$gp_name=\$$gp_name\" \"\$@\""
        done
        gp_preload="--require \"$gp_library/greenproof_guest/node.cjs\""
        exec "$gp_env" -i "PYTHONPATH=$gp_library" "NODE_OPTIONS=$gp_preload" "$@"
        ;;
    esac
done
exec "$gp_env" "$@"
