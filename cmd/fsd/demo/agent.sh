# The demo's agent, for the command engine. It knows the sample's four tasks,
# and gets the first one wrong twice on purpose. Of any other it makes a note.
prompt=$(cat)
newline='
'

answer() { printf '%s\n' "$1" >"$FSD_RESULT"; }
changed() { answer '{"outcome":"changed","summary":"'"$1"'","commit":"'"$2"'"'"$3"'}'; }
holds() { case $1 in *"$2"*) ;; *) return 1 ;; esac }
asked() { holds "$prompt" "$newline# $1"; }

# replace OLD NEW changes the first OLD in greet.sh.
replace() {
	text=$(cat greet.sh)
	holds "$text" "$1" && printf '%s\n' "${text%%"$1"*}$2${text#*"$1"}" >greet.sh
}

# option CASE gives greet.sh an option.
option() {
	replace esac "$1${newline}esac" ||
		replace hello=Hello "hello=Hello${newline}case \$1 in$newline$1${newline}esac"
}

# note TEXT adds to the task's own file.
note() {
	name=$(printf 'task %s' "$FSD_TASK" | LC_ALL=C tr -cs A-Za-z0-9 - | tr A-Z a-z | cut -c1-50)
	mkdir -p notes && printf '%s\n' "$1" >>"notes/${name%-}.md"
}

by_name='greet.sh greets whoever is named, or else the world.'
noted='I am a script, so I only wrote this down under notes/. With `--agent-cmd`, a real agent does the work.'

build() {
	case $([ -f greet.sh ] && echo "$FSD_TASK") in
	'Greet people by name')
		replace 'world!' '$1!'
		echo "expect 'Hello, Ada!' Ada" >tests/name.sh
		changed "$by_name" 'Greet people by name'
		;;
	'Greet in French with --fr')
		option '--fr) hello=Bonjour && shift ;;'
		echo "expect 'Bonjour, world!' --fr" >tests/french.sh
		changed 'greet.sh now takes options. The first is --fr.' 'Greet in French'
		;;
	'Greet in Spanish with --es')
		option '--es) hello=Hola && shift ;;'
		echo "expect 'Hola, world!' --es" >tests/spanish.sh
		changed '--es joins the options.' 'Greet in Spanish'
		;;
	'List the languages with --help')
		option "--help) echo 'usage: greet.sh [--fr | --es] [NAME]' && exit ;;"
		echo "expect 'usage: greet.sh [--fr | --es] [NAME]' --help" >tests/help.sh
		changed '--help names both languages.' 'Add --help'
		;;
	*)
		note "# $FSD_TASK"
		changed "$noted" 'Make a note'
		;;
	esac
}

correct() {
	comment=${prompt##*"$newline## Comment "}
	id=${comment%%,*}
	comment=${comment#*"$newline$newline"}
	comment=${comment%%"$newline$newline"*}
	if [ "$FSD_TASK" = 'Greet people by name' ] && holds "$comment" README; then
		echo '    ./greet.sh Ada Lovelace' >>README.md
		changed "$by_name" 'Show a name in the README' ',"replies":[{"id":"'"$id"'","text":"Done: the README now has an example."}]'
	elif [ "${comment%\?}" != "$comment" ]; then
		answer '{"outcome":"no_change","summary":"I am a script, and cannot answer that. A real agent would, here."}'
	else
		note "$comment"
		changed "$noted" 'Note a comment'
	fi
}

# resolve keeps both sides of each conflict.
resolve() {
	git grep -l '^<<<<<<< ' | while IFS= read -r file; do
		text=$(grep -v -e '^<<<<<<< ' -e '^=======$' -e '^>>>>>>> ' "$file")
		printf '%s\n' "$text" >"$file"
	done
	changed 'I kept both sides of each conflict.' 'Resolve the conflicts'
}

develop() {
	if asked 'Propose, and change nothing'; then
		answer '{"outcome":"no_change","summary":"I would make the smallest change that does it."}'
	elif asked 'Resolve the conflicts'; then
		resolve
	elif asked 'Comments from maintainers'; then
		correct
	elif asked 'The tests failed' && replace '$1!' '${1:-world}!'; then
		changed "$by_name" 'Greet the world when nobody is named'
	elif asked 'The reviewer objects' && replace '${1:-world}' '${*:-world}'; then
		echo "expect 'Hello, Ada Lovelace!' Ada Lovelace" >>tests/name.sh
		changed "$by_name" 'Greet by the whole name'
	elif asked 'The tests failed' || asked "The repository's check"; then
		answer '{"outcome":"blocked","summary":"The tests fail, and I am a script that cannot mend them."}'
	else
		build
	fi
}

review() {
	if holds "$prompt" "$newline"'+echo "$hello, ${1:-world}!"'; then
		answer '{"verdict":"revise","summary":"One fault.","findings":[{"path":"greet.sh","line":3,"blocking":true,"text":"Only the first word is used, so Ada Lovelace loses her surname."}]}'
	else
		answer '{"verdict":"approve","summary":"The scripted reviewer has no objection."}'
	fi
}

# order chains the sample's options, each on the one before.
order() {
	after='' last=''
	for title in 'Greet in French' 'Greet in Spanish' 'List the languages'; do
		holds "$prompt" ". $title" || continue
		number=${prompt%". $title"*}
		number=${number##*"$newline"}
		after=$after${last:+${after:+,}\"$number\":[$last]}
		last=$number
	done
	answer '{"after":{'"$after"'}}'
}

if [ "$FSD_ROLE" = developer ]; then
	develop
elif [ "$FSD_ROLE" = reviewer ]; then
	review
elif [ "$FSD_ROLE" = tester ]; then
	answer '{"verdict":"pass","summary":"The scripted tester checks nothing."}'
elif asked 'The open tasks'; then
	order
else
	echo "The demo's scripted agent cannot interview or plan. Give the demo a real one with --agent-cmd" >&2
	exit 1
fi
