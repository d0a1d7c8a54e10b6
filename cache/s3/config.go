package s3

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/ngpipe/ngpipe/cache"
)

// A config is what AWS's environment variables and files say. Nothing else is asked: no program, and no instance's metadata.
type config struct {
	keyID, secret, token       string
	region, endpoint, caBundle string
}

func loadConfig() (config, error) {
	named := cmp.Or(os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE"))
	profile, err := loadProfile(cmp.Or(named, "default"))
	if err != nil {
		return config{}, err
	}
	c := config{
		keyID: os.Getenv("AWS_ACCESS_KEY_ID"), secret: os.Getenv("AWS_SECRET_ACCESS_KEY"), token: os.Getenv("AWS_SESSION_TOKEN"),
		region:   cmp.Or(os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1"),
		endpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["s3.endpoint_url"], profile["endpoint_url"]),
		caBundle: cmp.Or(os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"]),
	}
	if c.keyID == "" && c.secret == "" {
		c.keyID, c.secret, c.token = profile["aws_access_key_id"], profile["aws_secret_access_key"], profile["aws_session_token"]
	}
	switch {
	case named != "" && len(profile) == 0:
		return c, fmt.Errorf("AWS's credentials and config files have no profile %q", named)
	case (c.keyID == "") != (c.secret == ""):
		return c, errors.New("only one of AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY is given")
	case !regexp.MustCompile(`^[\w-]+$`).MatchString(c.region):
		return c, fmt.Errorf("%q is no name of a region", c.region)
	}
	return c, nil
}

// loadProfile gives a profile's settings: those of the credentials file over those of the config file.
func loadProfile(name string) (map[string]string, error) {
	settings, configErr := readSections("AWS_CONFIG_FILE", "config")
	credentials, credentialsErr := readSections("AWS_SHARED_CREDENTIALS_FILE", "credentials")
	profile := map[string]string{}
	maps.Copy(profile, settings[name])
	maps.Copy(profile, settings["profile "+name])
	maps.Copy(profile, settings["services "+profile["services"]])
	maps.Copy(profile, credentials[name])
	return profile, errors.Join(configErr, credentialsErr)
}

// readSections reads the file that a variable names, or else one in ~/.aws.
func readSections(variable, name string) (map[string]map[string]string, error) {
	path := os.Getenv(variable)
	if home, err := os.UserHomeDir(); path == "" && err == nil {
		path = filepath.Join(home, ".aws", name)
	}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return parseSections(string(text)), err
}

// parseSections reads AWS's INI format. A key that is indented below one without a value is named as in "s3.endpoint_url".
func parseSections(text string) map[string]map[string]string {
	sections := map[string]map[string]string{}
	section, parent := map[string]string{}, ""
	for raw := range strings.Lines(strings.TrimPrefix(text, "\ufeff")) {
		line := strings.TrimSpace(raw)
		key, value, isSetting := strings.Cut(line, "=")
		key, value = strings.ToLower(strings.TrimSpace(key)), strings.TrimSpace(value)
		switch {
		case strings.HasPrefix(line, "["):
			name, _, _ := strings.Cut(line[1:], "]")
			section, parent = map[string]string{}, ""
			sections[strings.Join(strings.Fields(name), " ")] = section
		case !isSetting || line[0] == '#' || line[0] == ';':
		case parent != "" && raw[0] != line[0]:
			section[parent+"."+key] = value
		case value == "":
			parent = key
		default:
			section[key], parent = value, ""
		}
	}
	return sections
}

// bucketURL names a bucket in the host at AWS, and in the path at other services, all of which take that.
func (c config) bucketURL(bucket string) (*url.URL, error) {
	if c.endpoint != "" {
		endpoint, err := url.Parse(c.endpoint)
		if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.Host == "" || endpoint.User != nil || endpoint.RawQuery != "" {
			return nil, errors.New("write AWS_ENDPOINT_URL, or a profile's endpoint_url, as https://HOST or http://HOST:PORT")
		}
		return endpoint.JoinPath(bucket), nil
	}
	host := "s3." + c.region + ".amazonaws.com"
	if strings.HasPrefix(c.region, "cn-") {
		host += ".cn"
	}
	if strings.ContainsAny(bucket, "._") || bucket != strings.ToLower(bucket) { // AWS's certificate does not cover such a host
		return &url.URL{Scheme: "https", Host: host, Path: bucket}, nil
	}
	return &url.URL{Scheme: "https", Host: bucket + "." + host}, nil
}

func (c config) transport() (*http.Transport, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: cache.RemoteRequests, DisableCompression: true}
	if c.caBundle == "" {
		return transport, nil
	}
	certificates, err := os.ReadFile(c.caBundle)
	transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
	if err == nil && !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(certificates) {
		err = fmt.Errorf("%s holds no certificate", c.caBundle)
	}
	return transport, err
}
