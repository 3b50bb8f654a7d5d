package sandbox

import (
	"fmt"
	"net"
	"path"
	"runtime"
	"slices"
	"strings"
)

// environment returns a box's variables, given its paths as it sees them.
// They are built from nothing: fsd's own environment holds keys.
func (s *Sandbox) environment(v view, proxy string) []string {
	lang := "C.UTF-8"
	if runtime.GOOS == "darwin" {
		lang = "en_US.UTF-8"
	}
	env := []string{
		"HOME=" + v.home, "TMPDIR=" + v.tmp, "LANG=" + lang, "USER=fsd", "LOGNAME=fsd", "TERM=dumb",
		"GIT_AUTHOR_NAME=fsd", "GIT_AUTHOR_EMAIL=fsd@localhost",
		"GIT_COMMITTER_NAME=fsd", "GIT_COMMITTER_EMAIL=fsd@localhost",
		"GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_SYSTEM=" + path.Join(v.etc, "gitconfig"),
		"NODE_USE_ENV_PROXY=1", "npm_config_update_notifier=false",
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"} {
		env = append(env, name+"=http://"+proxy)
	}
	env = append(env, "NO_PROXY=localhost,127.0.0.1,::1", "no_proxy=localhost,127.0.0.1,::1")

	// The JVM ignores the usual variables.
	host, port, _ := net.SplitHostPort(proxy)
	java := fmt.Sprintf("-Dhttp.proxyHost=%[1]s -Dhttp.proxyPort=%[2]s -Dhttps.proxyHost=%[1]s -Dhttps.proxyPort=%[2]s", host, port)
	maven := java
	if v.cache != "" {
		for _, c := range cacheVariables {
			env = append(env, c[0]+"="+path.Join(v.cache, c[1]))
		}
		if !strings.Contains(v.cache, " ") { // Maven splits its options at spaces
			maven += " -Dmaven.repo.local=" + path.Join(v.cache, "maven")
		}
	}
	env = append(env, "GRADLE_OPTS="+java, "MAVEN_OPTS="+maven, "MAVEN_ARGS=-Daether.connector.http.useSystemProperties=true")
	return slices.Concat(env, s.roots.env(v.etc), s.tools.env, s.registries.env)
}

// accountFiles are those of a box's own files that an isolated box finds in /etc.
var accountFiles = []string{"passwd", "group", "hosts"}

// etcFiles returns the files that fsd writes for each box, by name.
func (s *Sandbox) etcFiles() map[string][]byte {
	files := map[string][]byte{"gitconfig": []byte("[safe]\n\tdirectory = *\n")}
	if s.isolated() {
		files["empty"] = nil
		files["passwd"] = fmt.Appendf(nil, "fsd:x:%d:%d::%s:/bin/sh\nroot:x:0:0::%[3]s:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", s.uid, s.gid, insideHome)
		files["group"] = fmt.Appendf(nil, "fsd:x:%d:\nroot:x:0:\nnogroup:x:65534:\n", s.gid)
		files["hosts"] = []byte("127.0.0.1 localhost sandbox\n::1 localhost\n")
	}
	if len(s.roots.extra) > 0 {
		files[allRoots], files[extraRoots] = s.roots.all, s.roots.extra
	}
	return files
}
