package standin

import (
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// A route is one operation of the API.
type route struct {
	pattern     string // the method, and the path as GitHub's description spells it
	status      int    // of success
	permissions string // any one of which lets an App in
	role        Role   // the least that lets a user in
	handle      func(*call) (any, error)
}

const (
	inRepo = " /repos/{owner}/{repo}"
	signed = "signed" // in place of a permission: only the App's own signature will do
	either = "issues pull_requests"
)

// routes is in the order of matching.
var routes = []route{
	{"GET /app", 200, signed, None, (*call).getApp},
	{"GET /app/installations", 200, signed, None, (*call).listInstallations},
	{"POST /app/installations/{installation_id}/access_tokens", 201, signed, None, (*call).createToken},
	{"GET /app/hook/config", 200, signed, None, (*call).getHook},
	{"PATCH /app/hook/config", 200, signed, None, (*call).updateHook},
	{"GET /app/hook/deliveries", 200, signed, None, (*call).listDeliveries},
	{"POST /app/hook/deliveries/{delivery_id}/attempts", 202, signed, None, (*call).redeliver},
	{"POST /app-manifests/{code}/conversions", 201, "", None, (*call).convertManifest},
	{"GET /installation/repositories", 200, "", None, (*call).listInstalledRepos},
	{"DELETE /installation/token", 204, "", None, (*call).revokeToken},
	{"GET /user", 200, "", None, (*call).getSelf},
	{"GET /users/{username}", 200, "", None, (*call).getUser},
	{"POST /graphql", 200, "", None, (*call).graphql},

	{"GET" + inRepo, 200, "metadata", Read, (*call).getRepo},
	{"GET" + inRepo + "/collaborators/{username}/permission", 200, "metadata", Write, (*call).getPermission},
	{"GET" + inRepo + "/rules/branches/{branch}", 200, "metadata", Read, (*call).listRules},

	{"GET" + inRepo + "/issues", 200, either, Read, (*call).listIssues},
	{"POST" + inRepo + "/issues", 201, "issues", Read, (*call).createIssue},
	{"GET" + inRepo + "/issues/{issue_number}", 200, either, Read, (*call).getIssue},
	{"PATCH" + inRepo + "/issues/{issue_number}", 200, either, Read, (*call).updateIssue},
	{"PUT" + inRepo + "/issues/{issue_number}/lock", 204, either, Write, (*call).setLock},
	{"DELETE" + inRepo + "/issues/{issue_number}/lock", 204, either, Write, (*call).setLock},
	{"GET" + inRepo + "/issues/{issue_number}/events", 200, either, Read, (*call).listEvents},
	{"GET" + inRepo + "/issues/{issue_number}/timeline", 200, either, Read, (*call).listTimeline},
	{"GET" + inRepo + "/issues/{issue_number}/dependencies/blocked_by", 200, "issues", Read, (*call).listBlockers},
	{"POST" + inRepo + "/issues/{issue_number}/dependencies/blocked_by", 201, "issues", Triage, (*call).addBlocker},
	{"DELETE" + inRepo + "/issues/{issue_number}/dependencies/blocked_by/{issue_id}", 200, "issues", Triage, (*call).removeBlocker},

	{"GET" + inRepo + "/labels", 200, either, Read, (*call).listRepoLabels},
	{"POST" + inRepo + "/labels", 201, either, Write, (*call).createLabel},
	{"GET" + inRepo + "/issues/{issue_number}/labels", 200, either, Read, (*call).listLabels},
	{"POST" + inRepo + "/issues/{issue_number}/labels", 200, either, Triage, (*call).addLabels},
	{"PUT" + inRepo + "/issues/{issue_number}/labels", 200, either, Triage, (*call).addLabels},
	{"DELETE" + inRepo + "/issues/{issue_number}/labels/{name}", 200, either, Triage, (*call).removeLabel},

	{"GET" + inRepo + "/issues/comments", 200, either, Read, (*call).listRepoComments},
	{"GET" + inRepo + "/issues/{issue_number}/comments", 200, either, Read, (*call).listComments},
	{"POST" + inRepo + "/issues/{issue_number}/comments", 201, either, Read, (*call).createComment},
	{"GET" + inRepo + "/issues/comments/{comment_id}", 200, either, Read, (*call).getComment},
	{"PATCH" + inRepo + "/issues/comments/{comment_id}", 200, either, Read, (*call).updateComment},
	{"DELETE" + inRepo + "/issues/comments/{comment_id}", 204, either, Read, (*call).deleteComment},
	{"GET" + inRepo + "/issues/comments/{comment_id}/reactions", 200, either, Read, (*call).listReactions},
	{"POST" + inRepo + "/issues/comments/{comment_id}/reactions", 201, either, Read, (*call).react},
	{"DELETE" + inRepo + "/issues/comments/{comment_id}/reactions/{reaction_id}", 204, either, Read, (*call).unreact},
	{"GET" + inRepo + "/issues/{issue_number}/reactions", 200, either, Read, (*call).listReactions},
	{"POST" + inRepo + "/issues/{issue_number}/reactions", 201, either, Read, (*call).react},

	{"GET" + inRepo + "/pulls", 200, "pull_requests", Read, (*call).listPulls},
	{"POST" + inRepo + "/pulls", 201, "pull_requests", Read, (*call).createPull},
	{"GET" + inRepo + "/pulls/{pull_number}", 200, "pull_requests", Read, (*call).getPull},
	{"PATCH" + inRepo + "/pulls/{pull_number}", 200, "pull_requests", Read, (*call).updatePull},
	{"GET" + inRepo + "/pulls/{pull_number}/files", 200, "pull_requests", Read, (*call).listPullFiles},
	{"GET" + inRepo + "/pulls/{pull_number}/commits", 200, "pull_requests", Read, (*call).listPullCommits},
	{"GET" + inRepo + "/pulls/{pull_number}/merge", 204, "pull_requests", Read, (*call).isMerged},
	{"PUT" + inRepo + "/pulls/{pull_number}/merge", 200, "contents", Write, (*call).mergePull},
	{"PUT" + inRepo + "/pulls/{pull_number}/merge-async", 202, "contents", Write, (*call).mergeAsync},
	{"GET" + inRepo + "/pulls/{pull_number}/merge-async/{uuid}", 200, "contents", Read, (*call).getMergeResult},
	{"PUT" + inRepo + "/pulls/{pull_number}/update-branch", 202, "pull_requests", Write, (*call).updateBranch},

	{"GET" + inRepo + "/pulls/{pull_number}/reviews", 200, "pull_requests", Read, (*call).listReviews},
	{"POST" + inRepo + "/pulls/{pull_number}/reviews", 200, "pull_requests", Read, (*call).createReview},
	{"PUT" + inRepo + "/pulls/{pull_number}/reviews/{review_id}/dismissals", 200, "pull_requests", Write, (*call).dismissReview},
	{"GET" + inRepo + "/pulls/{pull_number}/comments", 200, "pull_requests", Read, (*call).listReviewComments},
	{"POST" + inRepo + "/pulls/{pull_number}/comments", 201, "pull_requests", Read, (*call).createReviewComment},
	{"POST" + inRepo + "/pulls/{pull_number}/comments/{comment_id}/replies", 201, "pull_requests", Read, (*call).createReviewComment},
	{"GET" + inRepo + "/pulls/comments/{comment_id}", 200, "pull_requests", Read, (*call).getComment},
	{"PATCH" + inRepo + "/pulls/comments/{comment_id}", 200, "pull_requests", Read, (*call).updateComment},
	{"DELETE" + inRepo + "/pulls/comments/{comment_id}", 204, "pull_requests", Read, (*call).deleteComment},
	{"GET" + inRepo + "/pulls/comments/{comment_id}/reactions", 200, "pull_requests", Read, (*call).listReactions},
	{"POST" + inRepo + "/pulls/comments/{comment_id}/reactions", 201, "pull_requests", Read, (*call).react},

	{"POST" + inRepo + "/check-runs", 201, "checks", Write, (*call).putCheckRun},
	{"PATCH" + inRepo + "/check-runs/{check_run_id}", 200, "checks", Write, (*call).putCheckRun},
	{"GET" + inRepo + "/check-runs/{check_run_id}", 200, "checks", Read, (*call).getCheckRun},
	{"GET" + inRepo + "/check-runs/{check_run_id}/annotations", 200, "checks", Read, (*call).listAnnotations},
	{"GET" + inRepo + "/commits/{ref}/check-runs", 200, "checks", Read, (*call).listCheckRuns},
	{"POST" + inRepo + "/statuses/{sha}", 201, "statuses", Write, (*call).createStatus},
	{"GET" + inRepo + "/commits/{ref}/status", 200, "statuses", Read, (*call).getCombinedStatus},
	{"GET" + inRepo + "/commits/{ref}/statuses", 200, "statuses", Read, (*call).listStatuses},
	{"GET" + inRepo + "/actions/runs", 200, "actions", Read, (*call).listWorkflowRuns},
	{"GET" + inRepo + "/actions/jobs/{job_id}", 200, "actions", Read, (*call).getJob},
	{"GET" + inRepo + "/actions/jobs/{job_id}/logs", 302, "actions", Read, (*call).getJobLog},

	{"GET" + inRepo + "/branches", 200, "contents", Read, (*call).listBranches},
	{"GET" + inRepo + "/branches/{branch}", 200, "contents", Read, (*call).getBranch},
	{"GET" + inRepo + "/git/ref/{ref}", 200, "contents", Read, (*call).getRef},
	{"GET" + inRepo + "/git/matching-refs/{ref}", 200, "contents", Read, (*call).listRefs},
	{"POST" + inRepo + "/git/refs", 201, "contents", Write, (*call).createRef},
	{"PATCH" + inRepo + "/git/refs/{ref}", 200, "contents", Write, (*call).updateRef},
	{"DELETE" + inRepo + "/git/refs/{ref}", 204, "contents", Write, (*call).updateRef},
	{"GET" + inRepo + "/commits", 200, "contents", Read, (*call).listCommits},
	{"GET" + inRepo + "/commits/{ref}", 200, "contents", Read, (*call).getCommit},
	{"GET" + inRepo + "/contents/{path}", 200, "contents", Read, (*call).getContents},
	{"PUT" + inRepo + "/contents/{path}", 200, "contents", Write, (*call).putContents},
	{"DELETE" + inRepo + "/contents/{path}", 200, "contents", Write, (*call).putContents},
}

// Routes lists the operations served, such as "GET /repos/{owner}/{repo}".
func Routes() []string { return each(routes, func(r route) string { return r.pattern }) }

var routeParts = each(routes, func(r route) []string { return strings.Split(r.pattern, "/") })

// findRoute returns the route for an escaped path, and its parameters.
func findRoute(method, path string) (*route, map[string]string) {
	parts := strings.Split(method+" "+path, "/")
	for i, want := range routeParts {
		if params, ok := match(want, parts); ok {
			return &routes[i], params
		}
	}
	return nil, nil
}

func match(want, parts []string) (map[string]string, bool) {
	// One of these parameters takes all the parts that the rest leave over.
	if i := slices.IndexFunc(want, func(w string) bool { return w == "{ref}" || w == "{branch}" || w == "{path}" }); i >= 0 {
		if end := i + 1 + len(parts) - len(want); end > i || end == i && want[i] == "{path}" {
			parts = slices.Concat(parts[:i], []string{strings.Join(parts[i:end], "/")}, parts[end:])
		}
	}
	if !slices.EqualFunc(want, parts, func(w, part string) bool { return w == part || w[0] == '{' }) {
		return nil, false
	}
	params := map[string]string{}
	for i, w := range want {
		if w[0] != '{' {
			continue
		}
		name := strings.Trim(w, "{}")
		value, err := url.PathUnescape(parts[i])
		if strings.HasSuffix(name, "_id") || strings.HasSuffix(name, "_number") {
			_, err = strconv.ParseInt(value, 10, 64)
		}
		if err != nil {
			return nil, false
		}
		params[name] = value
	}
	return params, true
}
