package s3

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/ngpipe/ngpipe/cache"
)

// isolate hides the user's own settings, and returns an empty ~/.aws.
func isolate(t *testing.T) string {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("USERPROFILE", home)
	os.Mkdir(filepath.Join(home, ".aws"), 0o777)
	return filepath.Join(home, ".aws")
}

// The request is the example "GET Object" of the Amazon S3 API Reference. It is not sent.
func TestSignatureIsThatOfTheReference(t *testing.T) {
	request, _ := http.NewRequest(http.MethodGet, "https://examplebucket.s3.amazonaws.com/test.txt", nil)
	request.Header.Set("Range", "bytes=0-9")
	c := config{keyID: "AKIAIOSFODNN7EXAMPLE", secret: "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY", region: "us-east-1"}
	c.sign(request, cache.HashOf(nil).String(), time.Date(2013, 5, 24, 0, 0, 0, 0, time.UTC))
	if got := request.Header.Get("Authorization"); !strings.HasSuffix(got, "=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41") {
		t.Error(got)
	}
}

func TestSettingsComeFromVariablesAndThenFiles(t *testing.T) {
	dir := isolate(t)
	os.WriteFile(filepath.Join(dir, "credentials"), []byte("\ufeff[default]\r\naws_access_key_id=A\r\naws_secret_access_key = a=\r\n"+
		"[lab] ; ours\n# aws_access_key_id = old\nAWS_ACCESS_KEY_ID = B\naws_secret_access_key = b\naws_session_token = t\n"), 0o666)
	os.WriteFile(filepath.Join(dir, "config"), []byte("[default]\nregion = eu-west-1\n[profile lab]\nservices = own\n"+
		"[services own]\ns3 =\n  endpoint_url = http://127.0.0.1:1\nsts =\n  endpoint_url = http://127.0.0.1:2\n"), 0o666)
	for _, c := range []struct {
		variables []string
		want      config
	}{
		{nil, config{keyID: "A", secret: "a=", region: "eu-west-1"}},
		{[]string{"AWS_PROFILE", "lab"}, config{keyID: "B", secret: "b", token: "t", region: "us-east-1", endpoint: "http://127.0.0.1:1"}},
		{[]string{"AWS_ACCESS_KEY_ID", "C", "AWS_SECRET_ACCESS_KEY", "c", "AWS_REGION", "auto", "AWS_ENDPOINT_URL", "http://127.0.0.1:3"},
			config{keyID: "C", secret: "c", region: "auto", endpoint: "http://127.0.0.1:3"}},
	} {
		for i := 0; i < len(c.variables); i += 2 {
			t.Setenv(c.variables[i], c.variables[i+1])
		}
		if got, err := loadConfig(); got != c.want || err != nil {
			t.Errorf("with %v: %+v, %v", c.variables, got, err)
		}
	}
	t.Setenv("AWS_PROFILE", "lba")
	if _, err := loadConfig(); err == nil {
		t.Error("an unknown profile was taken")
	}
}

// Nothing is sent to these.
func TestWhereABucketLies(t *testing.T) {
	for want, c := range map[string]struct {
		config
		bucket string
	}{
		"https://lab.s3.eu-west-1.amazonaws.com":   {config{region: "eu-west-1"}, "lab"},
		"https://s3.eu-west-1.amazonaws.com/a.lab": {config{region: "eu-west-1"}, "a.lab"},
		"http://127.0.0.1:1/s3/lab":                {config{endpoint: "http://127.0.0.1:1/s3/"}, "lab"},
	} {
		if got, err := c.bucketURL(c.bucket); err != nil || got.String() != want {
			t.Errorf("%v, %v, not %s", got, err, want)
		}
	}
}

func serve(t *testing.T, handler http.HandlerFunc) *Bucket {
	isolate(t)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv("AWS_ENDPOINT_URL", server.URL)
	bucket, err := Open("s3://lab/a")
	if err != nil {
		t.Fatal(err)
	}
	return bucket
}

func TestRefusalsAreToldApart(t *testing.T) {
	bucket := serve(t, func(w http.ResponseWriter, r *http.Request) {
		var status int
		var code string
		fmt.Sscanf(r.URL.Path, "/lab/a/%d-%s", &status, &code)
		if status == http.StatusMovedPermanently {
			w.Header().Set("Location", "/lab/a/200-Followed")
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
		}
		w.WriteHeader(status)
		fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
	})
	for name, want := range map[string]string{
		"404-NoSuchKey": "absent", "404-NoSuchBucket": "NoSuchBucket", "503-SlowDown": "transient", "400-RequestTimeout": "transient",
		"403-AccessDenied": "there are no keys", "301-PermanentRedirect": "AWS_REGION=eu-north-1",
	} {
		_, err := bucket.Get(t.Context(), name)
		got := fmt.Sprint(err)
		if errors.Is(err, fs.ErrNotExist) {
			got = "absent"
		} else if errors.As(err, &cache.TransientError{}) {
			got = "transient"
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s gave %q", name, got)
		}
	}
}

func TestAnEncryptedObjectIsUploadedOnce(t *testing.T) {
	hash := ""
	bucket := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPut {
			hash = r.Header.Get(hashHeader)
		}
		w.Header().Set("X-Amz-Server-Side-Encryption", "aws:kms")
		w.Header().Set("ETag", `"no digest"`)
		w.Header().Set(hashHeader, hash)
	})
	for i, content := range []string{"a", "a", "b"} {
		if written, err := bucket.Put(t.Context(), "x", []byte(content)); err != nil || written != (i != 1) {
			t.Errorf("upload %d: %v, %v", i, written, err)
		}
	}
}

func TestASecretInAnAddressIsNotRepeated(t *testing.T) {
	isolate(t)
	t.Setenv("AWS_ENDPOINT_URL", "http://me:hunter2@127.0.0.1:1")
	for _, address := range []string{"s3://me:hunter2@lab/a", "s3://lab/a"} {
		if _, err := Open(address); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave %v", address, err)
		}
	}
}

func FuzzParseSections(f *testing.F) {
	f.Add("[a]\nb =\n c = d\n=\n[")
	f.Fuzz(func(t *testing.T, text string) {
		if got := parseSections(text + "\n[last]\nkey = value")["last"]["key"]; got != "value" {
			t.Errorf("a later section was read as %q", got)
		}
	})
}
