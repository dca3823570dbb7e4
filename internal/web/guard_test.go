package web

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"testing"
)

// answer has a guarded server take a request that came to 192.0.2.7. headers are pairs of name and value.
func answer(g guard, method, target, host string, headers ...string) *httptest.ResponseRecorder {
	ctx := context.WithValue(context.Background(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP("192.0.2.7")})
	request := httptest.NewRequestWithContext(ctx, method, target, nil)
	request.Host = host
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	recorder := httptest.NewRecorder()
	g.around(routes(new(Board))).ServeHTTP(recorder, request)
	return recorder
}

var paths = []string{"/", "/main.js", "/api/lab", "/api/usage", "/metrics"}

func TestOnlyItsOwnNamesAreAnswered(t *testing.T) {
	g := guard{names: []string{"localhost", "wall"}}
	for host, want := range map[string]int{
		"localhost:7477": 200, "LOCALHOST.:9000": 200, "127.0.0.1:7477": 200, "[::1]:7477": 200, "wall": 200, "192.0.2.7:7477": 200,
		"": 403, "other.example": 403, "localhost.other.example:7477": 403, "wall.other.example": 403, "127.0.0.1.other.example": 403,
		"192.0.2.8:7477": 403, "0.0.0.0:7477": 403,
	} {
		for _, path := range paths {
			if got := answer(g, "GET", path, host).Code; got != want {
				t.Errorf("%s with the Host %q: %d, want %d", path, host, got, want)
			}
		}
	}
}

func TestEverythingNeedsTheToken(t *testing.T) {
	g := guard{names: []string{"wall"}, token: "right", cookie: "fleet-token-1"}
	for _, c := range []struct {
		query, header, value string
		want                 int
	}{
		{"", "Accept", "*/*", 401},
		{"?token=", "Authorization", "Bearer ", 401},
		{"?token=righ", "Accept", "*/*", 401},
		{"", "Authorization", "Basic right", 401},
		{"", "Cookie", "fleet-token-2=right", 401},
		{"?token=right", "Cookie", "fleet-token-1=old", 200},
		{"", "Authorization", "Bearer right", 200},
		{"", "Cookie", "fleet-token-1=right", 200},
	} {
		for _, path := range paths {
			got := answer(g, "GET", path+c.query, "wall", c.header, c.value)
			if got.Code != c.want || c.want == 401 && got.Header().Get("Set-Cookie") != "" {
				t.Errorf("%s%s with %s: %s: %d and %v, want %d", path, c.query, c.header, c.value, got.Code, got.Header(), c.want)
			}
		}
	}
}

func TestNothingButLookingIsServed(t *testing.T) {
	for request, want := range map[string]int{
		"HEAD /": 200, "POST /": 405, "PUT /api/lab": 405, "DELETE /metrics": 405, "GET /page": 404, "GET /%2e%2e/routes.go": 404,
		"GET /api/usage?by=card": 400, "GET /api/usage?days=9": 400, "GET /api/usage?offset=east": 400,
	} {
		method, target, _ := strings.Cut(request, " ")
		got := answer(guard{}, method, target, "127.0.0.1")
		if got.Code != want || !strings.HasPrefix(got.Header().Get("Content-Security-Policy"), "default-src 'none';") {
			t.Errorf("%s: %d and %v, want %d and a policy", request, got.Code, got.Header(), want)
		}
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"8080": "127.0.0.1:8080", "0": "127.0.0.1:0", ":8080": ":8080", "[::1]:80": "[::1]:80", "wall:80": "wall:80",
		"": "", "wall": "", "0.0.0.0": "", "::1": "", "wall:": "", "70000": "", "-1": "", "http://wall:80": "",
	} {
		if got, err := ParseAddress(text); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: %q and %v, want %q", text, got, err, want)
		}
	}
}

func TestTheTokenLastsUntilItsFileIsRemoved(t *testing.T) {
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	first, file, err := loadToken()
	if err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(file); err != nil || runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
		t.Errorf("its file: %v, %v", info, err)
	}
	if again, _, _ := loadToken(); again != first {
		t.Errorf("%q, and then %q", first, again)
	}
	for _, text := range []string{"", "\n", "secret"} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		if token, _, err := loadToken(); err == nil {
			t.Errorf("a file with %q gives the token %q", text, token)
		}
	}
	_ = os.Remove(file)
	if other, _, err := loadToken(); err != nil || other == first {
		t.Errorf("a new one: %q, %v", other, err)
	}
}
