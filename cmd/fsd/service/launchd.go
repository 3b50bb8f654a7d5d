package service

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	template "github.com/DataDog/datadog-agent/pkg/template/text"
)

const label = "fsd.serve"

const plist = `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key><string>` + label + `</string>
	<key>ProgramArguments</key>
	<array>{{range .Command}}
		<string>{{html .}}</string>{{end}}
	</array>
	<key>EnvironmentVariables</key>
	<dict>{{range $name, $value := .Env}}
		<key>{{html $name}}</key><string>{{html $value}}</string>{{end}}
	</dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>ThrottleInterval</key><integer>30</integer>
	<key>ExitTimeOut</key><integer>{{.Seconds}}</integer>
	<key>StandardErrorPath</key><string>{{html .Log}}</string>
</dict>
</plist>
`

func launchd(home, stateDir string) Manager {
	file, log := filepath.Join(home, "Library", "LaunchAgents", label+".plist"), filepath.Join(stateDir, "serve.log")
	domain := fmt.Sprint("gui/", os.Getuid())
	return Manager{
		File: file, Hint: "Its log is " + log + ".",
		render: func(s Service) (string, string, error) {
			var text strings.Builder
			err := template.Must(template.New("").Parse(plist)).Execute(&text, struct {
				Service
				Log     string
				Seconds int // of grace
			}{s, log, int(s.Grace.Seconds())})
			return text.String(), "", err
		},
		unload: [][]string{{"launchctl", "bootout", domain + "/" + label}},
		load:   [][]string{{"launchctl", "bootstrap", domain, file}},
		status: []string{"launchctl", "print", domain + "/" + label},
	}
}
