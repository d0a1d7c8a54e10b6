package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"
)

const benchNodes = 10_000

var benchRecipe = fmt.Sprintf(`[stages.job]
kind = "command"
replicates = %d
run = ["sh", "-c", "echo $NGPIPE_SEED > out/x.txt"]
`, benchNodes)

func BenchmarkRemoteInAFolder(b *testing.B) { benchmarkRemote(b, b.TempDir()) }

func BenchmarkRemoteOnS3(b *testing.B) {
	useS3(b, loopbackS3(b).String())
	benchmarkRemote(b, fmt.Sprint("s3://results/", time.Now().UnixNano()))
}

// benchmarkRemote pushes small nodes and fetches them elsewhere. If DVC is installed, it does the same with as many small files.
func benchmarkRemote(b *testing.B, address string) {
	run := func(dir string, words ...string) (seconds float64, output string) {
		command := exec.Command(words[0], words[1:]...)
		command.Dir = dir
		command.Env = append(os.Environ(), "DVC_NO_ANALYTICS=1", "CI=1", "AWS_EC2_METADATA_DISABLED=true", "DVC_SITE_CACHE_DIR="+dir+"/site")
		start := time.Now()
		said, err := command.CombinedOutput()
		if err != nil {
			b.Fatalf("%v: %v\n%s", words, err, said)
		}
		return time.Since(start).Seconds(), string(said)
	}
	measure := func(unit, wanted, dir string, words ...string) {
		seconds, output := run(dir, words...)
		if !regexp.MustCompile(wanted).MatchString(output) {
			b.Fatalf("%v said\n%s", words, output)
		}
		b.ReportMetric(seconds, unit)
	}
	from, to := b.TempDir(), b.TempDir()
	os.WriteFile(from+"/r.toml", []byte(benchRecipe), 0o666)
	os.WriteFile(to+"/r.toml", []byte(benchRecipe), 0o666)
	run(from, "ngpipe", "run", "r")
	measure("s/push", "pushed 10000 results", from, "ngpipe", "cache", "push", "r", "--remote", address)
	measure("s/fetch", "fetched 10000 results", to, "ngpipe", "run", "r", "--remote", address)
	if _, err := exec.LookPath("dvc"); err != nil {
		return
	}

	from, to = b.TempDir(), b.TempDir()
	os.Mkdir(from+"/data", 0o777)
	for i := range benchNodes {
		os.WriteFile(fmt.Sprint(from, "/data/", i), fmt.Appendln(nil, i), 0o666)
	}
	config := "[core]\nanalytics = false\ncheck_update = false\nno_scm = true\nremote = r\n['remote \"r\"']\nurl = " + address + "/dvc\n"
	if strings.HasPrefix(address, "s3://") {
		config += "endpointurl = " + os.Getenv("AWS_ENDPOINT_URL") + "\n"
	}
	for _, dir := range []string{from, to} {
		os.Mkdir(dir+"/.dvc", 0o777)
		os.WriteFile(dir+"/.dvc/config", []byte(config), 0o666)
	}
	run(from, "dvc", "add", "data")
	run(from, "cp", "data.dvc", to)
	measure("s/dvc-push", "1000[01] files pushed", from, "dvc", "push")
	measure("s/dvc-fetch", "1000[01] files fetched", to, "dvc", "fetch")
}
