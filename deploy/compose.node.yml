# What every fsd container needs. compose.yml and compose.fleet.yml extend it.
services:
  node:
    image: fsd
    build: { context: .., dockerfile: deploy/Dockerfile }
    pull_policy: build
    restart: unless-stopped
    stop_grace_period: 6m # more than --drain
    read_only: true
    tmpfs: ["/tmp:exec,mode=1777"]
    cap_drop: [ALL]
    security_opt:
      - no-new-privileges
      # bubblewrap needs these three: to make namespaces, to mount in them, and for a /proc of its own.
      - seccomp=./seccomp.json
      - apparmor=unconfined
      - systempaths=unconfined
    environment: # passed on if they are set, in the shell or in .env
      - ANTHROPIC_API_KEY
      - ANTHROPIC_AUTH_TOKEN
      - ANTHROPIC_BASE_URL
      - CLAUDE_CODE_OAUTH_TOKEN
      - OPENAI_API_KEY
      - OPENAI_BASE_URL
      - GEMINI_API_KEY
      - GOOGLE_GEMINI_BASE_URL
      - FSD_GITHUB_URL
      - HTTPS_PROXY
      - NO_PROXY
