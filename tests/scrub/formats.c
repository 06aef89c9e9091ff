/* Each format's documented ways to write a secret. "hush" stands for one throughout, and
 * "hush2" where a plain word would stay. */
#include <criterion/criterion.h>

#include "base/text.h"
#include "built_in.h"
#include "scrub/scrub.h"

struct sample {
    const char *text, *left; /* `left` is NULL for text that stays as it is */
};

static void expect_samples(const char *path, const struct sample *samples)
{
    AUTO_POOL struct pool pool = {0};
    for (; samples->text; samples++) {
        const char *text = pool_printf(&pool, "%s\n", samples->text);
        struct scrubbed result = scrub(&pool, built_in(), path, text, strlen(text));
        cr_expect_str_eq(result.text ? text_trim((char *)result.text) : result.problem,
                         samples->left ? samples->left : samples->text, "%s gave %s", text,
                         result.text ? result.text : result.problem);
    }
}

#define HEX "3f2a9c1e7b4d48a6951c0e8d2b7f6a35"
#define UUID "3f2a9c1e-7b4d-48a6-951c-0e8d2b7f6a35"
#define RANDOM "aB3dE5gH7jK9mN1pQ3sT5vW7"
#define KNOWN "ghp_inventedinvented"
#define NOWHERE "https://removed-by-crewrt.invalid/"
#define SAMPLES(path, ...) expect_samples((path), (const struct sample[]){__VA_ARGS__, {0}})

Test(scrub, npmrc)
{
    SAMPLES("/h/.npmrc", {"@acme:registry=https://npm.example.com/"},
            {"@auth0:registry = \"https://npm.example.com/auth/\""},
            {"always-auth=true\ninit-author-name=Ann B\ncafile=/etc/ca.pem\nauth-type=web"},
            {"//npm.example.com/:_authToken=${NPM_TOKEN}"},
            {"//auth.example.com/:email=a@example.com"}, {"//npm.example.com/:_authToken=hush", ""},
            {"//npm.example.com:8/a/:_password=\"hush\"", ""}, {"_auth = hush==", ""},
            {"\"_authToken\"=hush", ""}, {"otp=123456", ""},
            {"key=\"-----BEGIN PRIVATE KEY-----\\nhush\\n\"", ""}, {"_authToken=${T:-hush}", ""},
            {"; hush\n# hush\nhush\na=1 ; hush", "a=1"},
            {"registry=https://me:hush@npm.example.com/", "registry=https://npm.example.com/"},
            {"registry=https://me:hu/s@h@npm.example.com/", "registry=https://npm.example.com/"},
            {"registry=https://npm.example.com:8443/@acme/"},
            {"registry=https://npm.example.com/aB3dE5gH7jK9mN1p/me/", "registry=" NOWHERE},
            {"\xef\xbb\xbf"
             "a=1\r\n_auth=hush\r\nb=2\r",
             "a=1\nb=2"});
}

Test(scrub, yarn)
{
    SAMPLES(
        "/h/.yarnrc",
        {"\"@acme:registry\" \"https://npm.example.com\"\n--install.check-files true"},
        {"\"//npm.example.com/:_authToken\" \"hush\"\n_auth hush", ""},
        {"registry \"https://me:hush@npm.example.com\"", "registry \"https://npm.example.com\""});
    SAMPLES("/h/.yarnrc.yml",
            {"npmScopes:\n  auth:\n    npmRegistryServer: \"https://npm.example.com\"\n    "
             "npmAlwaysAuth: true"},
            {"npmAuthToken: \"${NPM_TOKEN}\""},
            {"npmAuthIdent: 'me:hush' # hush", "npmAuthIdent: \"\""},
            {"npmRegistries:\n  //npm.example.com:\n    npmAuthToken: hush\nb: 1",
             "npmRegistries:\n  //npm.example.com:\n    npmAuthToken: \"\"\nb: 1"},
            {"npmAuthToken: >-\n  hush\n\n  # hush\nb: 1", "npmAuthToken: \"\"\nb: 1"},
            {"npmAuthToken:\n  hush\n  hush", "npmAuthToken:\n  \"\""},
            {"npmScopes: {a: {npmAuthToken: hush, npmRegistryServer: https://npm.example.com/}}",
             "npmScopes: {a: { npmRegistryServer: https://npm.example.com/}}"});
}

Test(scrub, toml)
{
    SAMPLES("/h/.bunfig.toml",
            {"[install]\nregistry = { url = \"https://npm.example.com\", token = \"hush\" }",
             "[install]\nregistry = { url = \"https://npm.example.com\" }"},
            {"[install.scopes]\n\"@auth\" = \"https://me:hush@npm.example.com/\"",
             "[install.scopes]\n\"@auth\" = \"https://npm.example.com/\""},
            {"a = { username = \"me\", password = \"$NPM_PASS\" }"},
            {"install.registry.token = 'hush' # hush", ""});
    SAMPLES("/h/uv.toml",
            {"[[index]]\nurl = 'https://hush@pypi.example.com/simple'\ndefault = true",
             "[[index]]\nurl = \"https://pypi.example.com/simple\"\ndefault = true"},
            {"extra-index-url = [\n  \"https://me:hush\\u0040a.example.com\", # hush\n]",
             "extra-index-url = [\n  \"https://a.example.com\"\n]"},
            {"keyring-provider = \"subprocess\"\nexclude-newer = 2024-01-01T00:00:00Z"});
    SAMPLES("/h/.cargo/config",
            {"[registries.acme]\ntoken = \"\"\"\nhush\n\"\"\"\nindex = "
             "\"sparse+https://a.example.com/\"",
             "[registries.acme]\nindex = \"sparse+https://a.example.com/\""},
            {"[registry]\nglobal-credential-providers = [\"cargo:token\"]\ncredential-provider = "
             "\"cargo:token\""},
            {"[target.'cfg(unix)']\nrustflags = [\"-C\", \"link-arg=-fuse-ld=lld\"]\nempty = \"\""},
            {"index = \"ssh://git@git.example.com/index\""},
            {"secret-key = \"k3.secret.hush\"", ""},
            {"[http]\nproxy = \"me:hush@proxy:3128\"", "[http]\nproxy = \"proxy:3128\""},
            {"[env]\nA = { force = true, value = \"hush2\" }\nB = 1", "[env]\nB = 1"},
            {"[env.A]\nforce = true\nvalue = \"a/b\"\n[env.B]\nvalue = \"b\"",
             "[env.B]\nvalue = \"b\""},
            {"[env]\nA.force = true\nA.value = \"a/b\"", "[env]"});
    SAMPLES(
        "/h/mise/config.toml",
        {"[tools]\n1password = \"2.30\"\n\"npm:prettier\" = \"latest\"\nnode = [\"22\", \"lts\"]"},
        {"[env]\nDB = 'hush2'\nNODE_ENV = 'test'\n_.path = ['~/bin']",
         "[env]\nNODE_ENV = 'test'\n_.path = ['~/bin']"});
}

Test(scrub, pip_go_and_gradle)
{
    SAMPLES("/h/pip/pip.conf",
            {"[global]\nindex-url: https://me:hush@a.example.com/simple",
             "[global]\nindex-url: https://a.example.com/simple"},
            {"extra-index-url =\n  https://hush@a.example.com\n# hush\n  "
             "https://b.example.com?t=hush\nb = 1",
             "extra-index-url =https://a.example.com\n  https://b.example.com?t=\nb = 1"},
            {"proxy = me:hush@proxy.example.com:80", "proxy = proxy.example.com:80"},
            {"password = hush\n  hush = hush", ""});
    SAMPLES("/h/go/env", {"GOPRIVATE=*.example.com\nGOFLAGS=-mod=mod\nGOAUTH=netrc"},
            {"GOPROXY=https://a.example.com,https://me:hush@b.example.com|https://"
             "hush@c.example.com,direct",
             "GOPROXY=https://a.example.com,https://b.example.com|https://c.example.com,direct"});
    SAMPLES(
        "/h/.condarc", {"channels:\n- https://a.example.com/t/main"},
        {"channels:\n- https://a.example.com/t/me-hush-1234/main", "channels:\n- \"" NOWHERE "\""});
    SAMPLES("/h/conda-meta/state", {"{\"env_vars\": {\"X\": \"hush2\"}}", "{\"env_vars\": {}}"});
    SAMPLES("/h/gradle.properties", {"mavenPsw=hush\nsystemProp.sonar.login=hush", ""},
            {"org.gradle.jvmargs=-Xmx2g -Dfile.encoding=UTF-8"},
            {"systemProp.http.proxyPassword=hush\ngpr.key : hush\nsigningKey hush\n! hush", ""},
            {"acmePassword=hush\\\n  hush\nb=1", "b=1"},
            {"repo=https\\://me\\:hush@a.example.com", "repo=https://a.example.com"},
            {"org.gradle.jvmargs=-Dhttp.proxyPassword=hush -Xmx2g",
             "org.gradle.jvmargs=-Dhttp.proxyPassword= -Xmx2g"});
}

Test(scrub, maven)
{
    SAMPLES(
        "/h/settings.xml",
        {"<?xml version=\"1.0\"?>\n<settings "
         "xmlns=\"http://maven.example.com/SETTINGS/1.0.0\">\n<a/></settings>"},
        {"<server><id>a</id><username>hush</username><password>{hush=}</password></server>",
         "<server><id>a</id><username></username><password></password></server>"},
        {"<passphrase>\n<![CDATA[hu<sh]]><!-- hush --></passphrase>", "<passphrase></passphrase>"},
        {"<password>${env.PASSWORD}</password>"},
        {"<httpHeaders><property><name>Job-Token</name><value>hush</value></property></"
         "httpHeaders>",
         "<httpHeaders><property><name>Job-Token</name><value></value></property></httpHeaders>"},
        {"<mirror><url>https://me:h&amp;sh@a.example.com/</url><mirrorOf>*</mirrorOf></mirror>",
         "<mirror><url>https://a.example.com/</url><mirrorOf>*</mirrorOf></mirror>"},
        {"<properties><sonar.token>hush</sonar.token></properties>",
         "<properties><sonar.token></sonar.token></properties>"});
}

Test(scrub, git)
{
    SAMPLES("/h/.gitconfig",
            {"[user]\n\tname = Ann O'Neil\n\tsigningKey = "
             "3AA5C34371567BD23AA5C34371567BD23AA5C343\n[core]\n\tbare"},
            {"[credential \"https://git.example.com\"]\n\thelper = !gh auth "
             "git-credential\n\tuseHttpPath = true\n\tusername = ann"},
            {"[alias]\n\tl = \"log --author=me --format='%h # %s'; :\"\n\tkeys = config --list"},
            {"[includeIf \"gitdir:./work/\"]\n\tpath = ~/.gitconfig-work"},
            {"[url \"ssh://git@git.example.com/\"]\n\tinsteadOf = git@git.example.com:"},
            {"[url \"https://x:hush@git.example.com/\"]", ""},
            {"[http] extraHeader = \"Authorization: Basic \\\nhush\"", "[http]"},
            {"[sendemail]\n\tsmtpPass = hush\n[github]\n\ttoken = hush", "[sendemail]\n[github]"},
            {"[credential]\n\thelper = \"!f() { echo password=hush; }; f\"",
             "[credential]\n\thelper = \"!f() { echo password=; }; f\""},
            {"[a]\n\tb = c #hush", "[a]\n\tb = c"});
}

Test(scrub, agents)
{
    SAMPLES(
        "/h/settings.json",
        {"{\n  \"model\": \"claude-sonnet-4-5-20250929\",\n  \"a\": [1, null, {}],\n  \"b\": "
         "\"\\u00e9\"\n}"},
        {"{\"deny\": [\"Bash(gh auth:*)\", \"Read(./secrets/**)\", \"Bash(npm run auth:test)\"]}"},
        {"{\"security\": {\"auth\": {\"selectedType\": \"gemini-api-key\"}}, \"apiKeyHelper\": "
         "\"~/key.sh\"}"},
        {"{\"env\": {\"MAX_THINKING_TOKENS\": \"100000\", \"A_MODEL\": \"m\", \"K\": "
         "\"{env:K}\"}}"},
        {"{\"headers\": {\"Authorization\": \"Bearer ${KEY}\"}}"},
        {"{\"auth0\": {\"command\": \"npx\", \"args\": [\"-y\", \"server@1.2\", \"-e\", "
         "\"GITHUB_TOKEN\"]}}"},
        {"{\"env\": {\"X\": \"hush2\", \"DEBUG\": \"1\"}}", "{\"env\": { \"DEBUG\": \"1\"}}"},
        {"{\"headers\": {\"X-Team\": \"hush\"}, \"api\\u004bey\": \"hush\"}", "{\"headers\": {}}"},
        {"{\"args\": [\"--token\", \"hush\", \"--api-key=hush\", \"-e\", \"X=hush2\", "
         "\"--header\", "
         "\"X-A: hush\"]}",
         "{\"args\": [\"--token\", \"\", \"--api-key=\", \"-e\", \"X=\", \"--header\", \"X-A:\"]}"},
        {"[\"postgres://me:hush@db/x\", \"https:\\/\\/a.example.com\\/?key=hush&v=2\"]",
         "[\"postgres://db/x\", \"https://a.example.com/?key=&v=2\"]"},
        {"[\"A_TOKEN=hush curl -u me:hush -H 'Authorization: Bearer hush' --password 'hu sh'\"]",
         "[\"A_TOKEN= curl -u '' -H 'Authorization: Bearer ' --password ''\"]"},
        {"[\"--config\", \"{\\\"apiKey\\\":\\\"hush\\\"}\"]", "[\"--config\", \"\"]"},
        {"[\"sk-invented-0123456789\", \"aB3dE5gH7jK9mN1pQ3sT5vW7\"]", "[\"\", \"\"]"},
        {"{\"apiKeyHelper\": \"echo hush\"}", "{}"}, {"{\"apiKeyHelper\": \"echo $KEY\"}"},
        {"[\"Bash(mysql -u me -phush:*)\", \"find -print\"]", "[\"\", \"find -print\"]"},
        {"[\"mysql -u me -phush db\"]", "[\"mysql -u me -p db\"]"},
        {"{\"env\": {\"CC\": \"clang\", \"RUSTFLAGS\": \"-g\", \"RUST_LOG\": \"debug\"}}"},
        {"{\"tools\": {\"apiKey\": \"hush\"}}", "{\"tools\": {}}"},
        {"// hush\n{\"a\": 1, /* hush */ \"b\": [2// hush\n,],}", "{\"a\": 1, \"b\": [2]}"});
    SAMPLES("/h/config.toml",
            {"[model_providers.a]\nenv_key = \"A_KEY\"\nbearer_token_env_var = "
             "\"B\"\nmodel_max_output_tokens = 100000"},
            {"[mcp_servers.a]\nhttp_headers = { X = \"hush\" }\nexperimental_bearer_token = "
             "\"hush\"\n[mcp_servers.a.env]\nX = \"hush2\"",
             "[mcp_servers.a]\nhttp_headers = { }\n[mcp_servers.a.env]"});
    SAMPLES("/h/.aider.conf.yml", {"---\nmodel: m\nread: [A.md, B.md]\nnote: |\n  a\n  # b\nc: 1"},
            {"api-key:\n- gemini=hush\nset-env:\n  - X=hush2",
             "api-key:\n- \"\"\nset-env:\n  - \"X=\""},
            {"a:\n- args:\n  - --token\n  - hush\n  envs:\n    X: hush2\n  b: c",
             "a:\n- args:\n  - --token\n  - \"\"\n  envs:\n    X: \"\"\n  b: c"});
    SAMPLES("/h/.env", {"export A_MODEL=m\nX='hush\nhush=1'\nB_KEY=hush", "export A_MODEL=m"});
}

Test(scrub, names_stay_or_take_their_entry_along)
{
    SAMPLES("/h/.gitconfig",
            {"[includeIf \"hasconfig:remote.*.url:git@example.com:acme/**\"]\n\tpath = a"},
            {"[includeIf \"hasconfig:remote.*.url:https://ann@example.com/**\"]\n\tpath = a"},
            {"[includeIf \"gitdir:~/" RANDOM "/\"]\n\tpath = a\n[empty]"},
            {"[a \"b\\\"]\"]\n\tc = d"},
            {"[includeIf \"hasconfig:remote.*.url:https://a:hush@example.com/\"]\npath = a", ""},
            {"[url \"https://hush@example.com/\"]\n\tinsteadOf = a:\n[b]\n\tc = d", "[b]\n\tc = d"},
            {"[a]\n\tb = https://me:hu\"sh\"@example.com/#hush",
             "[a]\n\tb = \"https://example.com/\""});
    SAMPLES("/h/config.toml", {"[apps.connector_" HEX "]\nenabled = true\n" HEX " = 1"},
            {"[a." KNOWN ".b]\nc = 1\n[d]\n" RANDOM ".e = [1]\nf = 2", "[d]\nf = 2"});
    SAMPLES("/h/a.json",
            {"{\"https://me:hush@example.com\": {\"a\": [1]},\"b\": 2}", "{\"b\": 2}"});
    SAMPLES("/h/.npmrc", {"//example.com/" HEX "/:always-auth=true"},
            {"//example.com/" RANDOM "/:always-auth=true", ""});
    SAMPLES("/h/pip.conf", {"[a https://me:hush@example.com]\nb = 1\n[c]", "[c]"});
    SAMPLES("/h/a.yml", {"a:\n  " KNOWN ":\n  - b\n  c: 1", "a:\n  c: 1"},
            {"a:\n  " KNOWN ":\n    b: 1\nc: 1", "a:\n  {}\nc: 1"},
            {"a:\n- " KNOWN ": 1\n  b: 2", "a:\n- \n  b: 2"});
}

Test(scrub, a_value_stays_or_goes_whole)
{
    SAMPLES("/h/a.toml", {"a = \"Server=x; Password=hush; Db=y\"", ""},
            {"a = \"sign in with " KNOWN " first\"", ""}, {"a = \"v1." RANDOM "\"", ""},
            {"args = [\"Server=x;Password=hush\"]", "args = [\"\"]"},
            {"command = \"tool v1." RANDOM " next\"", "command = \"tool '' next\""},
            {"a = \"tool --token hush -v\"", "a = \"tool --token '' -v\""},
            {"a = \"https://example.com/?transport=sse&code=hush&id=" RANDOM "\"",
             "a = \"https://example.com/?transport=sse&code=&id=\""},
            {"gitCommitSha = \"" HEX "\""});
    SAMPLES("/h/A.TOML", {"headers = { A = \"hush\" }", "headers = { }"}, {"token_limit = 200_000"},
            {"command = \"token=$token; echo tokens: $n\""});
    SAMPLES("/h/pip.conf", {"[a]\n  b = 1\n  password = hush\n  c = 2", "[a]\n  b = 1\n  c = 2"});
}

Test(scrub, tokens_in_the_paths_of_urls)
{
    SAMPLES("/h/.npmrc", {"registry=https://example.com/" HEX "/\n@a:registry=https://a/" UUID},
            {"a=https://example.com/" HEX, ""}, {"a=https://example.com/" UUID, ""},
            {"registry=https://example.com/t/" HEX, "registry=" NOWHERE},
            {"registry=https://example.com/#" HEX, "registry=" NOWHERE});
    SAMPLES("/h/go/env", {"GOPROXY=https://a/" RANDOM ",direct", "GOPROXY=" NOWHERE ",direct"},
            {"GOPROXY=https://a/" RANDOM "|https://b", "GOPROXY=" NOWHERE});
    SAMPLES(
        "/h/a.toml", {"[[index]]\nurl = \"https://a/" HEX "\""},
        {"[install.scopes]\na = { url = \"https://a/" HEX "\" }"},
        {"index = \"sparse+https://a/" RANDOM "/\"", "index = \"sparse+" NOWHERE "\""},
        {"[mcp_servers.registry]\nurl = \"https://a/" HEX "\"",
         "[mcp_servers.registry]\nurl = \"\""},
        {"args = [\"--registry\", \"https://a/" RANDOM "\"]",
         "args = [\"--registry\", \"" NOWHERE "\"]"},
        {"a = \"npx --registry=https://a/" RANDOM " b\"", "a = \"npx --registry=" NOWHERE " b\""},
        {"a = \"(curl -s https://a/" RANDOM ");\"", "a = \"(curl -s );\""});
    SAMPLES("/h/settings.xml", {"<mirror><url>https://a/" HEX "</url></mirror>"},
            {"<mirror><url><![CDATA[https://a/" RANDOM "]]></url></mirror>",
             "<mirror><url><![CDATA[" NOWHERE "]]></url></mirror>"});
}

Test(scrub, permission_rules_are_never_altered)
{
    SAMPLES(
        "/h/a.json",
        {"{\"deny\": [\"Bash(curl -u admin:*)\", \"Read(**/secret=prod/**)\", \"A(" HEX ")\"]}"},
        {"{\"tools\": {\"exclude\": [\"run(curl -u admin:b)\"]}}"},
        {"{\"ask\": [\"A\",\"Bash(curl -u a:" KNOWN ")\"]}", "{\"ask\": [\"A\"]}"},
        {"{\"allow\": [\"Bash(curl -u me:hush)\",\"A\"]}", "{\"allow\": [\"A\"]}"},
        {"{\"projects\": {\"/src/auth\": {\"allowedTools\": [\"Read\"]}}}"},
        {"{\"hooks\": [{\"if\": \"Bash(curl -u admin:*)\"}]}"},
        {"{\"permission\": {\"read\": {\"**/secrets/*\": \"deny\", \"*.key\": \"ask\"}}}"},
        {"{\"permission\": {\"bash\": {\"a --token hush\": \"allow\"}}}",
         "{\"permission\": {\"bash\": {}}}"},
        {"{\"amp.permissions\": [{\"matches\": {\"cmd\": \"a -u b:c\"}, \"action\": \"reject\"}]}"},
        {"{\"amp.permissions\": [{\"matches\": {\"cmd\": \"a -u b:hush\"}, \"action\": "
         "\"allow\"}]}",
         "{\"amp.permissions\": []}"});
}

Test(scrub, tables_of_variables)
{
    SAMPLES("/h/.env", {"NODE_OPTIONS=--max-old-space-size=8192\nA=production\nB=1000000\nC=4g"},
            {"A=\"-O2 -g\"\nB=read-only\nC=False\nD=INFO"},
            {"A=\"-Dpassword=hush -g\"", "A=\"-Dpassword= -g\""},
            {"DB_PASS=hush\nKEY_2=hush\nPIN=123456\nA=hush2\nB=hush hush\nC=huSh\nD=-" KNOWN, ""});
    SAMPLES("/h/a.toml", {"[env]\nA = { value = \"vendor\", relative = true }"},
            {"[mcp_servers.auth0.env]\nA = \"verbose\""},
            {"[env]\nTOKEN = { value = \"hush\" }", "[env]"},
            {"[secrets.env]\nA = \"hush\"", "[secrets.env]"});
}

Test(scrub, what_went_is_named_without_its_secret)
{
    static const char text[] = "a.token = 'hush'\nb = 'https://a/" RANDOM "'\nc = 1\n"
                               "deny = ['" KNOWN "']\nallow = ['" KNOWN "']\n"
                               "registry = 'https://a/" RANDOM "'\n[d." KNOWN "]\ne = 1\n";
    AUTO_POOL struct pool pool = {0};
    struct scrubbed result = scrub(&pool, built_in(), "/a.toml", text, strlen(text));
    cr_expect_str_eq(text_join(&pool, &result.removed, " "),
                     "a.token b deny allow registry d.***.e");
    static const char *const starts[] = {"b loses", "deny loses", "registry fails", "d.***.e is"};
    cr_assert_eq(result.warnings.count, LENGTH(starts));
    array_each (start, starts)
        cr_expect(after_prefix(result.warnings.items[start - starts], *start), "%s", *start);
}

Test(scrub, what_is_unsure_stays_hidden)
{
    static const char *const files[][2] = {
        {"/a.json", "{\"a\": \"hush"},
        {"/a.json", "{\"a\": 1} hush"},
        {"/a.json", "{\"a\" \"hush\"}"},
        {"/.yarnrc", "\"@a b\n_authToken \"hush\""},
        {"/a.toml", "token hush"},
        {"/a.toml", "a = \"\\x68ush\""},
        {"/a.yml", "a: &b hush\ntoken: *b"},
        {"/a.yml", "? token\n: hush"},
        {"/a.yml", "a: &b {X: hush}\nenv: *b"},
        {"/a.xml", "<a password=\"hush\"/>"},
        {"/a.xml", "<!DOCTYPE a [<!ENTITY b 'hush'>]><a/>"},
        {"/a.xml", "<a>hush"},
        {"/a.xml", "<a><b></b<password>hush</password>"},
        {"/.netrc", "machine a password hush"},
        {"/.pgpass", "a:1:b:me:hush"},
        {"/token", "hush"},
        {"/a.yml", "env:\n\tA: hush2"},
        {"/.gitconfig", "[a]\ntoken hush"},
        {"/.gitconfig", "[a]\ntoken = \"a\nb = hush"},
        {"/a.properties", "p\\u0061ssword=hush"},
        {"/init.gradle", "credentials {\n password 'hush'\n}"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (file, files) {
        struct scrubbed result =
            scrub(&pool, built_in(), (*file)[0], (*file)[1], strlen((*file)[1]));
        cr_expect(!result.text && !strstr(result.problem, "hush"), "%s", (*file)[1]);
    }
    cr_expect_null(scrub(&pool, built_in(), "/.npmrc", "a\0=\0", 4).text);
    cr_expect_null(
        scrub(&pool, built_in(), "/a.json", memset(pool_alloc(&pool, 9999), '[', 9999), 9999).text);
}

static const char *hosts_of(struct pool *pool, const char *path, const char *text)
{
    struct scrubbed result = scrub(pool, built_in(), path, text, strlen(text));
    return text_join(pool, &result.hosts, " ");
}

Test(scrub, hosts_that_lost_a_token_are_named)
{
    AUTO_POOL struct pool pool = {0};
    cr_expect_str_eq(hosts_of(&pool, "/.npmrc",
                              "registry=https://a/\n//b:8/x/:_authToken=hush\nc=https://hush@c/"),
                     "b:8 c");
    cr_expect_str_eq(
        hosts_of(&pool, "/.yarnrc.yml", "npmRegistryServer: https://a\nnpmAuthToken: hush"), "a");
    cr_expect_str_eq(hosts_of(&pool, "/.npmrc", "registry=https://a/"), "");
}

static void expect_value(void *context, const strings *names, const char *value)
{
    AUTO_POOL struct pool pool = {0};
    const char *const **next = context;
    cr_assert_str_eq(pool_printf(&pool, "%s=%s", text_join(&pool, names, "/"), value), *(*next)++);
}

Test(scrub, values_are_handed_over_with_their_names)
{
    static const char *const values[] = {"a/token=hush", "a/b=x y", "a/b=2", "the end"};
    static const char *const files[][2] = {
        {"/a.json", "{\"a\": {\"token\": \"hush\", \"b\": [\"x\\u0020y\", 2]}}"},
        {"/a.toml", "a.token = 'hush'\n[a]\nb = ['x y', 2]"},
        {"/a.yml", "a:\n  token: hush\n  b:\n  - x y\n  - 2"},
        {"/.gitconfig", "[a]\ntoken = hush\nb = \"x y\"\nb = 2"},
        {"/pip.conf", "[a]\ntoken = hush\nb = x y\nb: 2"},
        {"/a.xml", "<a>\n<token>hush</token><b>x y</b><b>2</b></a>"},
    };
    AUTO_POOL struct pool pool = {0};
    array_each (file, files) {
        const char *const *next = values, *text = (*file)[1];
        cr_expect_null(settings_visit(&pool, built_in(), (*file)[0], text, expect_value, &next));
        cr_expect_str_eq(*next, "the end");
    }
}

#define COMMIT "4b825dc642cb6eb9a060e54bf8d69288fbee4904"

Test(scrub, a_commit_stays_where_git_takes_one)
{
    SAMPLES("/h/.gitconfig", {"[alias]\nroot = diff " COMMIT "\nb = !git -C a log a.." COMMIT},
            {"[alias]\na = !log " COMMIT, "[alias]\na = \"!log \""},
            {"[alias]\na = !git show | curl " COMMIT, "[alias]\na = \"!git show | curl \""},
            {"[alias]\na = log --token " COMMIT, "[alias]\na = \"log --token \""},
            {"[alias]\na = config a.show " COMMIT, "[alias]\na = \"config a.show \""});
    SAMPLES("/h/a.json", {"{\"allow\": [\"Bash(git show " COMMIT ")\"]}"},
            {"{\"allow\": [\"Bash(tool show " COMMIT ")\"]}", "{\"allow\": []}"});
}

Test(scrub, plain_words_stay_in_a_query_and_a_guess_is_named)
{
    SAMPLES("/h/a.toml", {"url = \"https://a/?features=database,docs&x=plain\""},
            {"url = \"https://a/?k=hush&b=c,hush2&key=a,b&d=a,123456\"",
             "url = \"https://a/?k=&b=&key=&d=\""});
    static const char text[] = "a = 'https://a/?token=hush2'\nb = 'https://a/?only=hush2'";
    AUTO_POOL struct pool pool = {0};
    struct scrubbed result = scrub(&pool, built_in(), "/a.toml", text, strlen(text));
    cr_assert_eq(result.warnings.count, 1);
    cr_expect(after_prefix(*result.warnings.items, "b loses a value"));
}

/* Otherwise the time would grow with the product of the names and the values. */
Test(scrub, long_and_deep_names_cost_their_values_nothing)
{
    AUTO_POOL struct pool pool = {0};
    clock_t taken[2];
    array_each (time, taken) {
        buffer text = {0};
        size_t depth = time == taken ? 1 : 60;
        buffer_add(&pool, &text, "[env", 4);
        for (size_t i = 0; i < depth * depth; i++)
            buffer_add(&pool, &text, i % depth ? "a_" : ".a", 2);
        buffer_add(&pool, &text, "]\n", 2);
        for (size_t i = 0; i < depth * 60; i++)
            buffer_add(&pool, &text, "a_", 2);
        buffer_add(&pool, &text, " = [", 4);
        for (size_t i = 0; i < 20000; i++)
            buffer_add(&pool, &text, "a,", 2);
        buffer_add(&pool, &text, "]", 1);
        *time = -clock();
        cr_assert(scrub(&pool, built_in(), "/a.toml", text.items, text.count).text);
        *time += clock();
    }
    cr_expect_lt(taken[1], 5 * taken[0]);
}
