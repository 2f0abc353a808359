"""Secrets go and everything else stays. Fake keys are put together here, so that no scanner trips on them."""

import base64
import json
import random
import string
import subprocess
import sys
import uuid

import orjson
import pytest
from corpus import CORPUS
from support import needs_extra_traces

from otel_agent_report._json import writable
from otel_agent_report.steps.masking.masker import Masker
from otel_agent_report.steps.masking.secrets import MASK, SecretFinder

FINDER = SecretFinder()
mask_secrets, may_hold_secret = FINDER.mask_text, FINDER.may_hold_secret
ALNUM = string.ascii_letters + string.digits


def chars(rng, count, alphabet=ALNUM):
    return "".join(rng.choices(alphabet, k=count))


def provider_keys(rng):
    url_safe = ALNUM + "-_"
    tails = {
        "sk- sk-proj- sk-ant-api03- sk-or-v1- glpat- github_pat_ ya29. tvly- nvapi-": (48, url_safe),
        "ghp_ gho_ ghs_ hf_ gsk_ xai- pplx- r8_ npm_ sk_live_ rk_test_ whsec_": (36, ALNUM),
        "xoxb- xoxp-": (40, ALNUM + "-"),
        "AIza": (35, url_safe),
        "AKIA ASIA": (16, string.ascii_uppercase + "234567"),
        "sk-lf- lsv2_pt_": (32, "0123456789abcdef"),
    }
    yield from (prefix + chars(rng, *tail) for prefixes, tail in tails.items() for prefix in prefixes.split())
    yield "ey" + f"JhbGci{chars(rng, 20)}.{chars(rng, 60, url_safe)}.{chars(rng, 43, url_safe)}"
    yield "SG" + f".{chars(rng, 22)}.{chars(rng, 43)}"


# The secret stands at each §. These hold any value, even a plain word.
TELLING_PLACES = [
    '{"user": "ann", "password": "§", "n": 1}',
    '{"_auth_prefix_vaf_X-API-Key":"§"}',
    '{\n  "clientSecret":\n    "§"\n}',
    '{"name": "DB_PASSWORD", "value": "§"}',
    '{"api_keys": ["§", "§"]}',
    '{"refresh_token": "§',
    "{'api_key': '§', 'model': 'm'}",
    "Settings(db_password='§', debug=True)",
    "api_key: str = '§'",
    'os.environ["OPENAI_API_KEY"] = "§"',
    "'password' => '§',",
    "DEBUG=1\nDB_PASSWORD=§\nPORT=80",
    "export MY_SERVICE_TOKEN=§",
    'API_KEY_2="§"',
    "PGPASSWORD=§ psql -h db",
    "db:\n  password: §\n  host: db",
    "env:\n  - name: API_KEY\n    value: '§'",
    "[db]\npassword = §\n",
    "<user>ann</user><password>§</password>",
    "postgres://app:§@db/orders",
    "redis://:§@cache:6379/0",
    "smtp://ann@example.com:§@mail.example.com",
    "https:\\/\\/app:§@example.com\\/",
    "https://example.com/login?user=ann&password=§&next=home",
    "Server=db;User Id=sa;Password=§;Initial Catalog=shop",
    "Driver={x};UID=sa;PWD=§;",
    "host=db password=§ dbname=shop",
    "curl -s -u admin:§ https://example.com",
    "mysql -u root -p§ shop",
    "sshpass -p '§' ssh host",
    "docker login -u ann -p § example.com",
    "tool --password=§ run",
    "tool --api-key § --verbose",
    "{'Authorization': 'Bearer §'}",
    "my password is '§'.",
    "DB_PASSWORD_READONLY=§",
    "AWS_BEARER_TOKEN_BEDROCK=§",
    "machine example.com login ann password §",
    "machine example.com\n  login ann\n  password §\n",
    "db.example.com:5432:shop:ann:§\n",
    "FROM python\nENV DB_PASSWORD §\nRUN make",
    "port 6379\nrequirepass §\n",
    "server {\n  auth_pass §;\n}",
    "CREATE ROLE ann WITH LOGIN PASSWORD '§';",
    "CREATE USER ann IDENTIFIED BY '§';",
    "os.getenv('DB_PASSWORD', '§')",
    "const pw = process.env.DB_PASSWORD || '§';",
    "pw: ${DB_PASSWORD:-§}",
    "[(b'host', b'example.com'), (b'x-api-key', b'§')]",
    '["mysql", "--password", "§", "shop"]',
    '["curl", "-u", "ann:§", "https://example.com"]',
    "redis-cli -h cache -a § ping",
    "jdbc:oracle:thin:scott/§@//db:1521/shop",
    "app:§@tcp(db:3306)/shop?parseTime=true",
    '{"Name": "prod/db", "SecretString": "§", "VersionId": "v1"}',
    "data:\n  tls.key: §\n",
    '{".dockerconfigjson": "§"}',
    '[{"domain": "example.com", "httpOnly": true, "name": "sid", "value": "§"}]',
    '[{"name": "sid", "value": "§", "path": "/", "httpOnly": false}]',
    '<add key="ApiKey" value="§" />',
    "<key>APIToken</key>\n<string>§</string>",
    "<name>javax.jdo.option.ConnectionPassword</name><value>§</value>",
    "CREATE LOGIN ann WITH PASSWORD = N'§'",
    "SMTP_PW=§",
    'psk="§"',
    "{'password': {'old': '§', 'type': 'basic'}}",
    '{"id": "https://v.example/x/1", "name": "db-password", "tags": {"encoding": "utf-8"}, "value": "§"}',
    '{"value": "§", "tags": {"a": {}}, "name": "db-password"}',
    '{"Name": "/prod/db/password", "Type": "SecureString", "Value": "§"}',
    "name: db-password\ntags:\n  encoding: utf-8\nvalue: §\n",
    '{"element": "Password field", "ref": "e12", "text": "§"}',
    "{'text': '§', 'element': 'the password input of the form'}",
    '{"action": "fill", "selector": "input[type=password]", "value": "§"}',
    "Name  : AdminPassword\nValue : §\n",
    'page.getByPlaceholder("Enter your password").fill("§")',
    "await page.getByLabel('Password').fill('§');",
    "page.getByRole('textbox', { name: 'Password' }).fill('§')",
    'driver.find_element(By.ID, "password").send_keys("§")',
    "cy.get('[name=password]').clear().type('§')",
    "page.fill('#password', '§')",
    """page.fill('input[name="password"]', '§')""",
    'fill_in "Password", with: "§"',
    'dotnet user-secrets set "Db:Password" "§"',
    "gh secret set DB_PASSWORD --body §",
    'gh secret set DB_PASSWORD --repo a/b -b "§"',
    "az keyvault secret set --vault-name v --name db-password --value '§'",
    '$p = ConvertTo-SecureString "§" -AsPlainText -Force',
    "ConvertTo-SecureString -AsPlainText -String '§'",
    "\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K=§",
    '\x1b[34;1m"api_key"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"§"\x1b[0m',
]
# These need a value that looks like a token.
OTHER_PLACES = [
    "Authorization: Bearer §\r\nAccept: */*",
    "authorization: token §",
    'curl -H "X-Api-Key: §" https://example.com',
    "Bearer §",
    "header=Bearer §",
    "sent:\nBearer §",
    'Traceback:\n  File "a.py", line 3\nHTTPError: 401 for Bearer §.',
    "https://example.com/v1?key=§&alt=json",
    "https://example.com/v1?a=1\\u0026access_token=§\\u0026b=2",
    "https://example.com/a.txt?sv=1&sig=§",
    "https://example.com/a.txt?X-Amz-Signature=§",
    "aws_secret_access_key = §",
    '{"token": "§"}',
    '{"auths": {"example.com": {"auth": "§"}}}',
    "cookies={'session': '§', 'csrf': '§'}",
    "password: |\n  §\n",
    "**API key:** `§`",
    "login(user=ann, password=§)",
    "Use token: §, then retry",
    "The password is §.",
    "MISTRAL_KEY=§",
    "Your temporary password is: §",
    "New password for user ann: §",
    "The password has been reset to §.",
    "# Netscape HTTP Cookie File\n.example.com\tTRUE\t/\tTRUE\t0\tsid\t§\n",
    "API_KEY_OPENAI=§",
    "aws configure set aws_secret_access_key § --profile a",
    "| api_key | § |",
    'HTTPBasicAuth("ann", "§")',
    '{"type": "random_password", "instances": [{"attributes": {"keepers": {}, "result": "§"}}]}',
    'resource "random_password" "db" {\n    length = 20\n    result = "§"\n}',
    '{"id": "password", "type": "CONCEALED", "value": "§"}',
    "gh secret set STRIPE --body §",
    '["gh", "secret", "set", "DB_PASSWORD", "--body", "§"]',
    "echo -n '§' | gh secret set STRIPE",
    "echo § | docker login -u ann --password-stdin",
    '{"value": "§", "id": "https://a.vault.example/secrets/db-password/4f2a"}',
    '{"header": "X-Api-Key", "val": "§"}',
    "Password 2: §",
    "API key (prod): §",
    '<property name="connection.password">§</property>',
]
# These need a long value that a program generated.
FAINT_PLACES = [
    "gh secret set DEPLOY -b §",
    '{"pinecone_key": "§"}',
    "SUPABASE_SERVICE_KEY: §",
    "GH_PAT=§",
    "Deps(mistralKey='§')",
    '{"token_for_staging": "§"}',
    '{"auth": {"github": "§", "status": "active"}}',
    "use the token § for this",
    '[{"keyName": "key1", "permissions": "FULL", "value": "§"}]',
    '{"id": "https://v.example/secrets/stripe/1", "value": "§"}',
    "Unseal Key 1: §\nUnseal Key 2: §\n",
    "Recovery key: §",
    '{"secretName": "stripe", "value": "§"}',
    "https://hooks.example.com/catch/1/§",
]
CLEAN = [
    "how to reset a password",
    "max_tokens: 4096",
    "Cookie: 200 g of butter, 100 g of sugar. Bake the cookies: 12 minutes.",
    "Bearer of bad news",
    "Bearer authentication and Basic authentication",
    "The secret: patience. The key: practice. Your password is incorrect.",
    "token = get_token()",
    "token = tokens[0]",
    "client = OpenAI(api_key=api_key, token=self.token)",
    'api_key = os.environ["OPENAI_API_KEY"]',
    'password = input("Password: ") or getpass("Password:")',
    'url = base + "?token=" + token + "&key=" + key',
    'headers = {"Authorization": f"Bearer {token}"}',
    "def login(user: str, password: str, api_key: str | None = None): ...",
    "class Settings:\n    password: SecretStr\n    api_key: Optional[str]\n",
    "token = token[len(prefix):]\ncookie = Cookie(**kwargs)\ndef save(credentials: CredentialsT): ...",
    "token = f'{run.id}:{key}'; user_pass = '%s:%s' % pair",
    "if password == expected: pass",
    "    password = candidate\n",
    "API_KEY=${API_KEY}\nTOKEN=$TOKEN\nPASSWORD=<your password>\nSECRET=\nKEY=sk-...",
    "api_key: ${{ secrets.API_KEY }}",
    '{"password": {"type": "string"}, "api_key": null, "secret": true, "access_token": ""}',
    '{"prompt": "Enter password: ", "next": "x"}',
    '{"token": "Hello", "logprob": -0.1, "next_page_token": "a8Fk20dLq9", "key": "a8Fk20dLq9"}',
    '{"password": "The password of the user", "api_key": "OPENAI_API_KEY"}',
    "task-management-system-overview-2024 and sk-learn-compatible-estimator-classes",
    "hf_hub_download_with_retries npm_config_registry_url_override",
    "http://localhost:8000/users/@ann git@example.com:a/b.git https://example.com:443?to=a@b.c",
    "postgres://user:${PASSWORD}@db/shop",
    "mkdir -p build && docker run -u 1000:1000 -p 80:80 mysql",
    "usage: tool [--token TOKEN]; pass --password to log in",
    "PWD=/home/ann/project",
    "A file that opens with -----BEGIN " + "PRIVATE KEY----- holds a key",
    "call_Ab3dEf6hIj9kLm2nOp5qRs8t 550e8400-e29b-41d4-a716-446655440000",
    '{"token": "USDC", "sell": {"token": "0xA0b86991c6218b36c1d19D4a2e9Eb0cE3606eB48"}}',
    '{"jsonwebtoken": "^9.0.2", "next-auth": "5.0.0-beta.25", "generate-password": "~1.7.1"}',
    '{"authorization": {"status": "declined", "amount": 12500, "id": "iauth_1Nx8Fk20dLq9Zb3"}}',
    '{"errors": {"password": ["This field is required.", "is too short"]}}',
    '{"paths": {"/auth": {"post": {"summary": "Log in", "operationId": "login_v2"}}}}',
    '{"pwd": "/home/me/app", "private_key": "~/.ssh/id_ed25519"}',
    "test_reset_password: FAILED\ntest_token: ok",
    "permissions:\n  id-token: write\n",
    '{"required": ["password", "user"], "env": ["DB_PASSWORD", "DB_USER"], "kind": "password", "b2b": 1}',
    '{"idempotency_key": "a8Fk20dLq9Zb3Xc7Vm1p", "api_key_id": "key_a8Fk20dLq9Zb3Xc7Vm1p"}',
    '{"feature_key": "checkout_redesign_2024_v2", "secret_name": "prod-db-2"}',
    "PASSWORD_MIN_LENGTH=12\nPASSWORD_HASHER=argon2\nTOKEN_TTL=3600",
    "CREATE TABLE users (\n  hashed_password text\n  password VARCHAR(255) NOT NULL\n)",
    "\x1b[32mtest_password PASSED\x1b[0m",
    "--- PASS: TestParseV2Header (0.00s)",
    'enc = from_tiktoken("cl100k_base"); HEX_PAT = "[0-9A-F]{1,4}"; connect(credentials=s3_credentials)',
    "GIT_COMMIT=" + "3f9a1c07" * 5 + "\nAPP_ID=" + "a8Fk20dL" * 4 + "\nPUBLIC_KEY=" + "a8Fk20dL" * 4,
    "The password for the database is stored elsewhere. Password for 'https://ann@example.com':",
    '<string name="password">Mot de passe</string>',
    "api_key (str): OpenAI's key\npassword (optional): The user's own",
    '{"id": "forgot-password", "text": "Forgot it?"}',
    '{"password": "Mot de passe", "newPassword": "Nouveau mot de passe", "apiKey": "Clé API"}',
    '{"de": {"password": "Passwort"}, "es": {"password": "Contraseña"}, "ja": {"password": "パスワード"}}',
    "login:\n  password: Wachtwoord\n  api_key: Ключ API\n",
    '{"document_key": "550e8400-e29b-41d4-a716-446655440000", "doc_token": "doxcnAJ9VRRJqVMYZ1MyKnavXWe"}',
    "BUDGET_SHEET=" + "1Bxi7MVs0XRA5nF" * 3,
    '{"name": "reset_password", "result": "Done"} {"name": "password_length", "value": "sixteen"}',
    '{"title": "Reset your password", "text": "Open Settings"} {"keyName": "colour", "value": "dark-red"}',
    '[{"name": "password", "type": "string"}, {"name": "city", "value": "Oslo"}]',
    "page.getByLabel('Password').click(); page.getByLabel('City').fill('Oslo')",
    "git checkout password-fix -b fix-2024x; gh pr create --title fix-password --body 'Adds a check'",
    "arn:aws:sqs:eu-west-1:123456789012:shop-OrderQueue1A2B3C4D-x9Qm2LkP0aZr",
    "Primary key: 550e8400-e29b-41d4-a716-446655440000\n1712345678:550e8400-e29b-41d4-a716-446655440000",
    "東京のパスワード \ud800",
    "",
]


def encodings(text):
    """The text, and the same in one, two and three layers of JSON."""
    for _ in range(4):
        yield text
        text = json.dumps({"content": text, "n": 1})


def assert_masked(place, secret):
    hidden = encodings(place.replace("§", MASK))
    for text, expected in zip(encodings(place.replace("§", secret)), hidden, strict=True):
        assert mask_secrets(text) == expected


@pytest.mark.parametrize("place", TELLING_PLACES + OTHER_PLACES)
def test_only_the_secret_goes(place):
    rng = random.Random(place)
    for secret in ["hunter2x", chars(rng, 20), chars(rng, 32, "0123456789abcdef"), chars(rng, 150)]:
        assert_masked(place, secret)


@pytest.mark.parametrize("place", FAINT_PLACES)
def test_a_faint_hint_needs_a_generated_value(place):
    rng = random.Random(place)
    for secret in [
        chars(rng, 32),
        chars(rng, 32, "0123456789abcdef"),
        str(uuid.UUID(int=rng.getrandbits(128))),
    ]:
        assert_masked(place, secret)
    assert mask_secrets(text := place.replace("§", "release-2024")) is text


@pytest.mark.parametrize("place", TELLING_PLACES)
def test_a_plain_word_goes_where_the_place_is_telling(place):
    assert_masked(place, "swordfish")


@pytest.mark.parametrize(
    "place",
    [
        "§",
        "Incorrect key: §.",
        "a\n§\tb",
        "鍵は§です",
        "?q%3D§&a",
        "\ud800 §",
        "\x1b[32m§\x1b[0m",
        "b'\\x1b[1m§'",
    ],
    ids=ascii,
)
def test_provider_keys_go_wherever_they_stand(place):
    for key in provider_keys(random.Random(ascii(place))):
        assert_masked(place, key)


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("Cookie: §\nAccept: */*", 'theme=dark; sid="a1b2c3"; x=1'),
        ("curl -s -b '§' example.com", "sid=abc; b=2"),
        ("curl --cookie '§' example.com", "sid=abc; b=2"),
        ("curl -H 'Cookie: §' example.com", "sid=abc; b=2"),
        ('{"set-cookie": ["§", "§"]}', "sid=abc; Path=/"),
        ("sent Basic § to it", base64.b64encode(b"ann:swordfish").decode()),
        ('{"password": "§", "n": 1}', 'a \\"quoted\\" phrase, it\'s \\\\'),
        ('{"password": "§"}', ",pässwörd}"),
        ("mongodb+srv://app:§@db/a?b=c", "p@ss:w0rd#"),
        ("amqp://app:§@queue", "ab/cd+ef="),
        ("https://§@example.com/a.git", "0a1b" * 10),
        ("DB_PASSWORD=§\n", "p&ss;w0rd,$(x"),
        ("AccountName=a;AccountKey=§;EndpointSuffix=b", "Zm9v+YmFy/" * 40 + "=="),
        ("https://hooks." + "slack.com/services/T01/B02/§", "a1B2" * 6),
        ("https://api.telegram.org/bot7012345678:§/getMe", "AA" + "Hq3x-Zk9_Lm" * 3),
        ('{"password": "§"}', "Passwort1"),
        ('{"password": "§"}', "senha"),
        ('{"password": "§"}', "Correct horse battery staple"),
        ("api_key = '§'", "+TS2Qsb8re+votjHKZ"),
        ("password: §\n", "Ab(3x[9#q"),
        ("a cut one: §", "ey" + "JhbGciOiJIUzI1NiIsInR5"),
    ],
)
def test_awkward_values_go_whole(place, secret):
    assert_masked(place, secret)


@pytest.mark.parametrize(
    "place",
    [
        "user,password,role\nann,§,admin\nbob,§,\n\nThat is all, HQ2026x.",
        "password;user\r\n§;ann",
        "id\ttoken\n1\t§",
        "| name | API key |\n|---|---|\n| prod | `§` |\n| test | none |",
        " id | username | password \n----+----------+---------\n  1 | ann2026x | §\n(1 row)",
        "NAME    TOKEN                  AGE\nci      §   3d",
        "NAME    SECRET\nci      §",
        "Here is your new token:\n\n§\n",
        "Incorrect API key provided: §",
    ],
)
def test_a_name_may_stand_in_a_header_or_on_the_line_before(place):
    for form in (place, json.dumps({"code": 0, "stdout": place, "stderr": ""}, ensure_ascii=False)):
        assert mask_secrets(form.replace("§", "h7Gq2LxP9vTz4RkW8mNc")) == form.replace("§", MASK)


def test_the_field_after_a_flag_s_name_is_not_its_value():
    option = '{"flag": "--password", "description": "Asks for it"}'
    assert mask_secrets(option) is option


def test_ordinary_tables_stay():
    for table in (
        "| token | price |\n|---|---|\n| WETH9 | 3000 |",
        "key,next_token\nPROJ-1234,h7Gq2LxP9vTz4RkW",
    ):
        assert mask_secrets(table) is table


def test_a_long_generated_setting_needs_no_hint():
    assert_masked("PORT=80\nMAILER=§\n", "a8Fk20dLq9Zb3Xc7Vm1pR5tYw2")


@pytest.mark.parametrize(
    "place",
    [
        "data:\n  DATABASE_URL: §\nkind: Secret\nmetadata:\n  name: postgres\ntype: Opaque\n",
        '{"data": {"ca": "§"}, "kind": "Secret", "metadata": {"resourceVersion": "48211234"}}',
    ],
)
def test_the_data_of_a_kubernetes_secret_goes(place):
    for secret in (b"swordfish", random.Random(1).randbytes(32)):
        assert_masked(place, base64.b64encode(secret).decode())


def test_colour_codes_inside_a_key_hide_nothing_and_are_kept():
    key = next(provider_keys(random.Random(1)))
    for text, expected in zip(
        encodings(f"a \x1b[31m{key[:3]}\x1b[m{key[3:]} b"),
        encodings(f"a \x1b[31m{MASK}\x1b[m b"),
        strict=True,
    ):
        assert mask_secrets(text) == expected


def test_a_numeric_password_leaves_valid_json():
    before, after = encodings('{"password": 123456}'), encodings(f'{{"password": "{MASK}"}}')
    assert list(map(mask_secrets, before)) == list(after)


BEGIN, END = (f"-----{edge} RSA " + "PRIVATE KEY-----" for edge in ("BEGIN", "END"))
KEY_LINES = base64.encodebytes(random.Random(0).randbytes(290)).decode().split()


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\\n", " "])
def test_a_private_key_goes_whole_or_cut(newline):
    body = newline.join(KEY_LINES)
    assert_masked(f"key:{newline}{BEGIN}{newline}§{newline}{END}{newline}Thanks", body)
    assert_masked(f"{BEGIN}\nProc-Type: 4,ENCRYPTED\n\n§\n{END}", body)
    assert_masked(f"{BEGIN}{newline}§", body[:160])
    assert_masked(f"{BEGIN}{newline}§... and so the log goes on", body[:160])
    assert_masked(f"§{newline}{END}", body[30:])


@pytest.mark.parametrize("form", ["{:>6}\t{}", "+{1}", '    "{1}\\n"', "# {1}"])
def test_a_private_key_goes_from_a_listing(form):
    listing = "\n".join(form.format(*line) for line in enumerate([BEGIN, *KEY_LINES, END]))
    for text in encodings(listing):
        assert not [line for line in KEY_LINES if line[1:9] in mask_secrets(text)]


def test_a_private_key_goes_from_a_list_of_lines():
    masked = Masker(True).value("output", {"lines": [BEGIN, *KEY_LINES, END]})
    assert not set(KEY_LINES[:-1]) & set(masked["lines"])
    assert KEY_LINES[-1] not in masked["lines"]


@pytest.mark.parametrize("clean", CLEAN, ids=ascii)
def test_ordinary_text_comes_back_as_the_same_object(clean):
    for text in encodings(clean):
        assert mask_secrets(text) == text
        assert mask_secrets(text) is text


SECRET_NAMES = [
    *("api_key", "password", "db.password", "accessToken", "http.request.header.authorization", "token"),
    *("_auth_prefix_vaf_X-API-Key", "set-cookie", "APIKey", "apikey", "AWS_SECRET_ACCESS_KEY", "DB_PASS"),
    *(
        "client_secret",
        "llm.api.key",
        "private_key",
        "user[password]",
        "API_KEY_PROD",
        "OPENAI_API_KEY_2",
        "credentials",
    ),
]
OTHER_NAMES = [
    *("max_tokens", "author", "session.id", "gen_ai.usage.input_tokens", "key", "", "next_page_token"),
    *("nextToken", "eos_token", "time_to_first_token", "token_count", "sort_key", "public_key", "monkey"),
    *("bypass", "password_length", "secretary", "oauth"),
]


@pytest.mark.parametrize("name", SECRET_NAMES + OTHER_NAMES)
def test_names(name):
    masked = Masker(True).value(None, {name: "a8Fk20dLq9"})
    assert masked == {name: MASK if name in SECRET_NAMES else "a8Fk20dLq9"}


def test_the_prefilter_lets_everyday_content_pass():
    text = "The key to a good password, a token. See https://example.com:8080/a?b=c, ann@example.com"
    text += ". Sort key: name, and then the token"
    value = {
        "key": text,
        "max_tokens": 5,
        "id": "call_Ab3dEf6hIj9kLm2nOp5qRs8t",
        "é": "東京",
    }
    assert not may_hold_secret(orjson.dumps(value))


def jumble(rng, keys):
    """Pieces of secrets, names and punctuation, in any order."""
    pieces = []
    for _ in range(rng.randint(1, 6)):
        sample = rng.choice(
            [
                rng.choice(TELLING_PLACES + OTHER_PLACES + FAINT_PLACES).replace(
                    "§", rng.choice(["hunter2x", "1234", "", "a"])
                ),
                rng.choice(CLEAN[:-2]),
                rng.choice(keys),
                rng.choice(SECRET_NAMES) + rng.choice(["", ":", "=", ": ", '": ', "='", "=[", ": {"]),
                rng.choice([BEGIN + "\n", END, KEY_LINES[0], "Cookie: a=", "a://b:", "@", MASK]),
                chars(rng, rng.randint(1, 3), "\\\\\\\"\"''\n\t\x01\x1e ,:=]}é/nu"),
            ]
        )
        cut = rng.randint(0, len(sample))
        pieces.append(rng.choice([sample, sample, sample[:cut], sample[cut:]]))
    return "".join(pieces)


def check_promises(rng, keys):
    first, second = jumble(rng, keys), jumble(rng, keys)
    if mask_secrets(first) is not first:
        assert may_hold_secret(orjson.dumps(first)), first
    value = rng.choice(
        [[first, second], {first: second}, {first: 12345, second: None}, {"a": first, "b": [1]}]
    )
    document = json.dumps(value, ensure_ascii=rng.random() < 0.5, indent=rng.choice([None, 1]))
    for text in (first, document, json.dumps(document)):
        masked = mask_secrets(text)
        assert mask_secrets(masked) is masked, text
        if text is not first:
            json.loads(masked)


def test_the_prefilter_never_hides_a_secret_and_masking_is_idempotent_and_keeps_json_valid():
    rng = random.Random(4)
    keys = list(provider_keys(rng))
    for _ in range(1500):
        check_promises(rng, keys)


def structure(rng, keys, depth=0):
    def word():
        name = rng.choice(SECRET_NAMES)
        return rng.choice([name, f"--{name}", "name", "Key", "value", "Value", "type", "plain", "two words"])

    match rng.randrange(8) if depth < 4 else 7:
        case 0 | 1:
            return {word(): structure(rng, keys, depth + 1) for _ in range(rng.randrange(4))}
        case 2 | 3:
            return rng.choice([list, tuple])(structure(rng, keys, depth + 1) for _ in range(rng.randrange(4)))
        case 4:
            return dict(rng.sample([("name", word()), ("value", word()), (word(), 1)], 3))
        case 5:
            return json.loads("[" * (levels := rng.randint(35, 42)) + "1" + "]" * levels) if not depth else 0
    return rng.choice([word(), word(), word(), jumble(rng, keys), None, 123456, float("nan"), 2**70])


def test_no_shortcut_changes_what_is_masked():
    """A redact function makes the masker look at every string; without one it skips what it can."""
    rng = random.Random(5)
    keys = list(provider_keys(rng))
    quick, thorough = Masker(True), Masker(lambda field, text: text)
    for _ in range(1500):
        value = structure(rng, keys)
        expected = thorough.value("input", writable(value))
        assert orjson.dumps(quick.value("input", value)) == orjson.dumps(expected), value


@pytest.mark.parametrize(
    "value",
    [
        ['Cookie: a="b', ""],
        ["password='cut", "x"],
        {"password: [": "token=", 'secret=\\"': "x"},
        {"password\\": 12345},
        [f"{BEGIN}\n{KEY_LINES[0]}\n", True, f"\n{END}"],
    ],
)
def test_a_mask_stays_inside_its_json_string(value):
    masked = json.loads(mask_secrets(json.dumps(value, indent=1)))
    assert len(masked) == len(value)


@pytest.mark.parametrize(
    "secret", ["Bearer hunter2x", "pwd=hunter2x", "ext token: hunter2x", "gh" + "p_" + "a1" * 18]
)
def test_no_escape_before_a_secret_hides_it_from_the_prefilter(secret):
    for text in (chr(code) + secret for code in range(256)):
        assert mask_secrets(text) is text or may_hold_secret(orjson.dumps(text)), text


def test_importing_compiles_no_pattern():
    code = "import sys, otel_agent_report.steps.masking.masker; sys.exit('prefilter' in str(sys.modules))"
    subprocess.run([sys.executable, "-c", code], check=True)


def strings_in(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


@needs_extra_traces
def test_in_real_recordings_only_the_planted_secret_goes():
    truths = list(CORPUS.glob("*/truth.json"))
    assert truths
    for truth in truths:
        secret = json.loads(truth.read_bytes())["secret"]
        lines = [line for path in truth.parent.glob("*.jsonl") for line in path.read_bytes().splitlines()]
        for text in set(strings_in(list(map(json.loads, lines)))):
            assert mask_secrets(text) == text.replace(secret, MASK)


def test_a_result_keeps_a_small_image_and_a_text_document_is_masked_as_text():
    masker, image = Masker(True), "iVBORw0KGg" + chars(random.Random(1), 50_002)
    result = {"bare": image, "url": f"data:image/png;base64,{image}"}
    assert masker.value("output", result) == result
    assert "[cut: base64" in masker.value("output", [image * 7])[0]
    for data in ("a\npassword: hunter2x", base64.b64encode(b"a\npassword: hunter2x").decode()):
        message = {"role": "user", "parts": [{"type": "blob", "mime_type": "text/csv", "content": data}]}
        assert masker.message("prompt", message)["parts"][0]["content"] == f"a\npassword: {MASK}"


def test_a_false_alarm_is_searched_again_once_the_environment_has_its_secret(monkeypatch):
    masker, value = Masker(True), {"note": "the token: see the vault", "id": "Zq81Lm3xPw77Rt05Ab"}
    assert not masker.passes(orjson.dumps(value))
    assert masker.value("input", value) == masker.value("input", value) == value

    monkeypatch.setenv("SHOP_API_KEY", value["id"])
    masker.read_environment()
    assert masker.value("input", value) == masker.value("input", value) == value | {"id": MASK}
