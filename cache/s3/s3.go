// Package s3 is a [cache.Remote] on any service that speaks the protocol of Amazon S3.
//
// It needs only GetObject, HeadObject and PutObject, and so does without an SDK, whose start-up every run would pay for.
//
// Amazon documents that PutObject never adds a partial object and that the last of simultaneous writes stays, so there is
// no lock. A service whose reads lag behind its writes also works, since a late object is taken for a missing one. Nothing is
// ever listed, but without the permission s3:ListBucket a missing object gives 403 and not 404.
package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"encoding/hex"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// Scheme starts the URL of a bucket.
const Scheme = "s3://"

// A Bucket is the objects below a prefix in a bucket.
type Bucket struct {
	base   url.URL // of the prefix
	config config
	client *http.Client
}

// Open finds the bucket at s3://BUCKET/PREFIX by AWS's environment variables and files. It makes no request.
func Open(address string) (*Bucket, error) {
	name, prefix, _ := strings.Cut(strings.TrimPrefix(address, Scheme), "/")
	if !regexp.MustCompile(`^\w[\w.-]*$`).MatchString(name) {
		// The address is not repeated, as it may hold a secret.
		return nil, errors.New("write a bucket as s3://BUCKET/PREFIX, with its server in AWS_ENDPOINT_URL and its keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY")
	}
	c, err := loadConfig()
	if err != nil {
		return nil, err
	}
	base, err := c.bucketURL(name)
	if err != nil {
		return nil, err
	}
	base.Path = path.Join("/", base.Path, path.Clean("/"+prefix))
	transport, err := c.transport()
	// To follow a redirect would send the session's token to another host.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Bucket{*base, c, &http.Client{Transport: transport, CheckRedirect: stay}}, err
}

// Get implements [cache.Remote].
func (b *Bucket) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	response, err := b.do(ctx, http.MethodGet, name, nil)
	if err != nil {
		return nil, err
	}
	return response.Body, nil
}

const (
	// An upload may take patience, and the time for its bytes at slowestUpload a second.
	patience      = 20 * time.Second
	slowestUpload = 4 << 10

	// hashHeader keeps an upload's SHA-256 with the object.
	hashHeader = "X-Amz-Meta-Sha256"
)

// Put implements [cache.Remote].
func (b *Bucket) Put(ctx context.Context, name string, data []byte) (written bool, err error) {
	there, err := b.headers(ctx, http.MethodHead, name, nil)
	if errors.As(err, &cache.TransientError{}) || errors.Is(err, errTimeout) {
		return false, err
	}
	// The answer to HEAD gives no reason for a refusal, and that to PUT will.
	if err == nil && describes(there, data) {
		return false, nil
	}
	_, err = b.headers(ctx, http.MethodPut, name, data)
	return err == nil, err
}

// describes reports whether an object's headers are those of some content.
func describes(object http.Header, data []byte) bool {
	if strings.HasPrefix(object.Get("X-Amz-Server-Side-Encryption"), "aws:kms") { // its ETag is then no MD5
		return object.Get(hashHeader) == cache.HashOf(data).String()
	}
	sum := md5.Sum(data)
	return strings.EqualFold(strings.Trim(object.Get("ETag"), `"`), hex.EncodeToString(sum[:]))
}

var errTimeout = errors.New("the server does not answer")

// headers makes a request whose answer has no body.
func (b *Bucket) headers(ctx context.Context, method, name string, body []byte) (http.Header, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, patience+time.Duration(len(body)/slowestUpload)*time.Second, errTimeout)
	defer cancel()
	response, err := b.do(ctx, method, name, body)
	if err != nil {
		return nil, err
	}
	return response.Header, response.Body.Close()
}

// do makes a request once. The caller closes the body if there is no error.
func (b *Bucket) do(ctx context.Context, method, name string, body []byte) (*http.Response, error) {
	target := b.base
	target.Path = path.Join(target.Path, name)
	target.RawPath = escapePath(target.Path)
	request, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	hash := cache.HashOf(body).String()
	if method == http.MethodPut {
		request.Header.Set(hashHeader, hash)
	}
	b.config.sign(request, hash, time.Now())
	response, err := b.client.Do(request)
	switch {
	case err != nil && ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, cache.TransientError{Err: errors.Unwrap(err)} // without the object's URL
	case response.StatusCode != http.StatusOK:
		defer response.Body.Close()
		return nil, b.refusal(response)
	}
	return response, nil
}

// The failures that AWS's own clients try again.
var (
	transientStatuses = []int{429, 500, 502, 503, 504}
	transientCodes    = []string{"RequestTimeout", "BadDigest"}
)

// refusal words a failed request. Of its body only the code is shown, since the rest may repeat the credentials.
func (b *Bucket) refusal(response *http.Response) error {
	var body struct{ Code string }
	text, _ := io.ReadAll(io.LimitReader(response.Body, 1<<16))
	xml.Unmarshal(text, &body) // without a code, the status must do
	status, region := response.StatusCode, response.Header.Get("X-Amz-Bucket-Region")
	err := fmt.Errorf("%s answered %d %.60s", b.base.Host, status, cmp.Or(body.Code, http.StatusText(status)))
	switch {
	case status == http.StatusNotFound && body.Code != "NoSuchBucket" && response.Request.Method != http.MethodPut:
		return fs.ErrNotExist
	case slices.Contains(transientStatuses, status) || slices.Contains(transientCodes, body.Code):
		return cache.TransientError{Err: err}
	case region != "" && region != b.config.region:
		return fmt.Errorf("%w; set AWS_REGION=%.30s", err, region)
	case status == http.StatusForbidden && b.config.keyID == "":
		return fmt.Errorf("%w; there are no keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or in AWS's credentials file", err)
	case body.Code == "AccessDenied":
		return fmt.Errorf("%w; a run needs s3:GetObject and s3:ListBucket, and a push s3:PutObject too", err)
	}
	return err
}
