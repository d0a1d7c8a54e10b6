package s3

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// sign adds AWS's Signature Version 4 to a request without a query. It covers all the headers that
// the request has. Without keys it adds nothing, which serves for a public bucket.
func (c config) sign(request *http.Request, bodyHash string, now time.Time) {
	if c.keyID == "" {
		return
	}
	moment := now.UTC().Format("20060102T150405Z")
	request.Header.Set("X-Amz-Date", moment)
	request.Header.Set("X-Amz-Content-Sha256", bodyHash)
	if c.token != "" {
		request.Header.Set("X-Amz-Security-Token", c.token)
	}
	headers := map[string]string{"host": request.URL.Host}
	for name := range request.Header {
		headers[strings.ToLower(name)] = request.Header.Get(name)
	}
	names := slices.Sorted(maps.Keys(headers))
	signed := strings.Join(names, ";")
	canonical := fmt.Appendf(nil, "%s\n%s\n\n", request.Method, request.URL.EscapedPath())
	for _, name := range names {
		canonical = fmt.Appendf(canonical, "%s:%s\n", name, headers[name])
	}
	canonical = fmt.Appendf(canonical, "\n%s\n%s", signed, bodyHash)

	const algorithm = "AWS4-HMAC-SHA256"
	steps := []string{moment[:8], c.region, "s3", "aws4_request"}
	scope := strings.Join(steps, "/")
	// Each step derives a key from the last, and the final one is the signature.
	key := []byte("AWS4" + c.secret)
	for _, step := range append(steps, fmt.Sprintf("%s\n%s\n%s\n%x", algorithm, moment, scope, sha256.Sum256(canonical))) {
		mac := hmac.New(sha256.New, key)
		mac.Write([]byte(step))
		key = mac.Sum(nil)
	}
	request.Header.Set("Authorization", fmt.Sprintf("%s Credential=%s/%s, SignedHeaders=%s, Signature=%x", algorithm, c.keyID, scope, signed, key))
}

// escapePath escapes all but letters, digits and -._~/, as a signature requires.
func escapePath(path string) string {
	return strings.ReplaceAll(strings.ReplaceAll(url.QueryEscape(path), "+", "%20"), "%2F", "/")
}
