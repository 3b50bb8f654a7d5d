#!/bin/sh
# Plays every role for a project that greets. Each step needs what the one before it produced.
prompt=$(cat)
result() { printf '%s\n' "$1" >"$FSD_RESULT"; }
plan() {
	printf '# Greeter\n\n## Phase 1\n\n- [ ] Add the test script\n\n## Phase 2\n\n- [ ] Greet by name\n%b' "$1"
	printf '\n## Acceptance criteria\n\n- [ ] It greets the world\n'
}

case "$FSD_ROLE/$FSD_TASK/$prompt" in
"interviewer/Write the requirements/"*"Greet the world"*) printf '# Requirements\n\n- R1 The usual name is "world".\n' ;;
interviewer/*"Greet the world"*) result '{"done":true}' ;;
interviewer/*"and Alan"*) echo 'SOFTWARE_ENGINEER: What if no name is given?' ;;
interviewer/*"A script that greets"*) echo 'UX_EXPERT: Whom should it greet?' ;;
"planner/Write the plan/"*"R1 The usual name"*) plan '' ;;
"planner/Criticise the plan/"*) result '{"verdict":"approve"}' ;;
"planner/Revise the plan/"*"Say goodbye too"*) plan '- [ ] Say goodbye\n' ;;
planner/*) result '{"after":{}}' ;;
"developer/Add the test script/"*)
	mkdir -p docs tests
	printf '#!/bin/sh\nfor t in tests/*.sh; do sh "$t" || exit; done\n' >docs/unit-test
	chmod +x docs/unit-test
	echo 'test -f docs/BRIEF.md' >tests/brief.sh
	;;
"developer/Greet by name/"*)
	echo 'echo "Hello, ${1:-world}"' >greet.sh
	echo 'test "$(sh greet.sh Ada)" = "Hello, Ada"' >tests/greet.sh
	;;
"developer/Say goodbye/"*)
	echo 'echo Goodbye' >bye.sh
	echo 'test "$(sh bye.sh)" = Goodbye' >tests/bye.sh
	;;
reviewer/*) result '{"verdict":"approve","summary":"It does what the task asks."}' ;;
tester/*)
	if [ "$(sh greet.sh)" = "Hello, world" ]; then
		result '{"verdict":"pass","summary":"It greets."}'
	else
		result '{"verdict":"fail","summary":"There is nothing to test."}'
	fi
	;;
esac
