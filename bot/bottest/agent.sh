# A scripted agent for the command engine. The task tells it what to do:
#
#   do: COMMAND    in the task, is its first try; in a comment, acts on that
#   fix: COMMAND   in the task, is each fix round
#
# With no "do:" it writes src/<title>.txt. In a command, `result JSON` gives its
# result, and `await NAME` waits until the test signals that name. The reviewer
# objects to added lines that say UGLY. Other roles, and a reviewer that has one,
# run .agent/<role> from the repository.
prompt=$(cat) nl='
'
result() { printf '%s' "$1" >"$FSD_RESULT"; }
await() { until [ -e "$SIGNALS/$1" ]; do sleep 0.02; done; }
says() { printf '%s\n' "$prompt" | grep -q "$1"; }
under() { case $nl$prompt in *"$nl# $1"*) ;; *) false ;; esac; }
adds() { case $prompt in *"$1"*) says "^+.*$1" ;; *) false ;; esac; }
steps() {
	sed -n "s/^\(- \)\{0,1\}$1: //p" <<END
$2
END
}

if [ -f ".agent/$FSD_ROLE" ]; then
	. "./.agent/$FSD_ROLE"
	exit
fi
case $FSD_ROLE in
developer | megathinker)
	[ -d src ] || mkdir src
	result '{"outcome":"changed","summary":"I did as I was asked."}'
	if under 'Propose, and change nothing'; then
		result '{"outcome":"no_change","summary":"I would add one file."}'
	elif under 'Resolve the conflicts'; then
		git grep -l '^<<<<<<< ' | xargs sed -i '/^<<<<<<< /d; /^=======$/d; /^>>>>>>> /d'
	elif under 'Comments from maintainers'; then
		eval "$(steps do "${prompt#*"$nl# Comments from maintainers"}")"
	elif under 'The tests failed' || under 'The reviewer objects' || under "The repository's check" || under 'Your change could not'; then
		eval "$(steps fix "$prompt")"
	elif first=$(steps do "$prompt") && [ -n "$first" ]; then
		eval "$first"
	else
		echo "$FSD_TASK" >"src/$(printf %s "$FSD_TASK" | tr -c 'A-Za-z0-9' - | tr A-Z a-z | cut -c1-40).txt"
	fi
	;;
reviewer)
	if adds UGLY; then
		result '{"verdict":"revise","summary":"Not like that.","findings":[{"path":"'"$(grep -rl UGLY src | head -1)"'","line":1,"blocking":true,"text":"This is ugly."}]}'
	elif adds ODD; then
		result '{"verdict":"approve","summary":"Fine.","findings":[{"path":"'"$(grep -rl ODD src | head -1)"'","line":1,"blocking":false,"text":"This is odd."},{"path":"elsewhere.txt","line":9,"blocking":false,"text":"So is this."}]}'
	else
		result '{"verdict":"approve","summary":"Fine."}'
	fi
	;;
planner) result '{"after":{}}' ;;
tester) result '{"verdict":"pass","summary":"All is well."}' ;;
esac
