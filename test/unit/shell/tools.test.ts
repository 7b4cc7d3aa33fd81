import { expect, test } from 'vitest'
import { createCommandAnalyzer } from '../../../src/shell/index.ts'
import { analyzeCommand, splitCommands } from './helpers.ts'

const KINDS = {
  test: `npm t · npm run coverage · poetry run bash -c pytest · npm run-script test:unit · npm --prefix web test · npm -w api run e2e · yarn test · yarn jest · yarn run vitest
    yarn workspace web test · yarn workspaces foreach -A run test · pnpm exec vitest run · pnpm -C web test · pnpm dlx ava
    bun test · bun run test · bunx vitest · deno test -A · deno task test · npx -y jest@29 · npm exec -- mocha · node --test
    node --import tsx --test a.test.ts · node --run test · ./node_modules/.bin/jest · node node_modules/jest/bin/jest.js
    npx playwright test · npx cypress run · turbo run test --filter=web · nx test web · nx run web:test · nx affected -t test
    lerna run test · ng test --watch=false · npx cross-env CI=1 jest · c8 node --test · dotenv -e .env -- jest
    pytest -xvs · python3.12 -m pytest · .venv/bin/python -W error -m unittest discover · poetry run pytest · pipenv run pytest
    uv run --with pytest-cov pytest · uv run --no-sync -- pytest · uvx pytest · hatch test · hatch run test · pdm run test
    tox · tox -e py312 · tox -p · nox -s tests · coverage run -m pytest · python manage.py test app · conda run -n dev pytest
    cargo test · cargo +nightly t -p core -- --nocapture · cargo nextest run · go test -race -short -count=1 ./... · gotestsum
    ./mvnw -q verify · mvn -pl core -Dtest=Foo test · gradle :app:testDebugUnitTest · ./gradlew check · sbt "testOnly a.B"
    dotnet test --no-build · dotnet.exe test · bundle exec rspec · bundle exec rake · bin/rails test · rake spec
    composer test · composer run-script test · vendor/bin/phpunit · php -d memory_limit=-1 vendor/bin/pest · php artisan test
    make check · make -C build -j 8 test V=1 · ctest --output-on-failure · meson test -C build · ninja -C build test
    cmake --build build --target test · bazel test //... · just test · task test · swift test · zig build test
    env -u A B=1 npm test · sudo -u ci nice -n 5 npm test · time npm test · /usr/bin/time -v npm test · xvfb-run -a npm test
    timeout -k 5 10m npm test · bash -lc 'npm test' · sh -c "cd a && pytest" · eval "npm test" · exec npm test · "npm" 'test'
    docker run --rm -it -v "$PWD":/w -e A=1 node:22 npm test · docker compose -f c.yml exec -T web pytest · command npm test
    docker exec db sh -c 'go test ./...' · mise exec node@22 -- npm test · nix develop -c cargo test · ls | xargs pytest
    mise run test:ci · mise test · nix-shell -p a --run 'pytest -q' · nix flake check · devbox run test · op run -- npm test · just ci
    node test.js · python3 test_app.py · uv run test.py · node test-gate.mjs · bash scripts/run-tests.sh · ./test · bin/test · tests/run.sh
    bun src/a.test.ts · ruby spec/a_spec.rb · ./build/unit_tests · ./scripts/ci.sh · npm run verify · bash scripts/e2e-login.sh · kubectl exec a -- pytest
    xcodebuild -scheme A -destination 'platform=macOS' test · wsl -d Debian --cd /src -e bash -lc 'cargo test' · wsl.exe -- make test
    cargo test-sbf -p vault · cargo +nightly xtask test · cargo kani --harness adds · mix test.unit · mix precommit`,
  lint: `npm run lint · pnpm lint:fix · npm run format:check · npx eslint --fix . · npx @biomejs/biome check · prettier -c .
    deno fmt --check · next lint · ruff check · ruff format --check · black --check --diff . · python -m flake8 · tox -e lint
    pre-commit run -a · cargo clippy -- -D warnings · cargo fmt --all -- --check · go vet ./... · golangci-lint run
    ./gradlew spotlessCheck · mvn checkstyle:check · dotnet format --verify-no-changes · bundle exec rubocop · php -l a.php
    php-cs-fixer fix --dry-run · vendor/bin/pint --test · clang-format --dry-run --Werror a.c · clang-tidy a.c · make lint
    node --check a.js · bash -n test.sh · ./scripts/lint.sh · npm run check:links · terraform validate · python scripts/validate_docs.py
    vale --config a.ini docs · uvx zizmor . · npx github-actionlint · fieldalignment ./... · luac -p init.lua · ./validate.sh
    cargo lint · cargo machete · mix boundary.check · fish -n a.fish · vp fmt --check · goreleaser check · npx react-doctor .
    node validate-repo-links.js`,
  typecheck: `tsc · tsc -b --noEmit · yarn tsc · npm run type-check · pnpm check-types · npm run test:typecheck · vue-tsc --noEmit
    npx -p typescript tsc · deno check a.ts · uv run mypy . · pyright · cargo check · srb tc · phpstan analyse · gcc -fsyntax-only a.c · mix dialyzer`,
  build: `npm run build · npm run build:test · vite build · next build · npx webpack --mode production · tsc -b · python -m build
    uv build · poetry build · cargo build --release · cargo test --no-run · go build -o bin/a . · mvn clean package · javac A.java
    mvn verify -DskipTests · gradle build -x test · ./gradlew assembleDebug · ./gradlew compileTestJava · dotnet build -c Release
    make · make -j8 all · ninja · cmake --build build -j · cmake --build b --target app · gcc-13 -o a a.c · docker build -t a .
    node scripts/build.mjs · ./build.sh · nix build · xcodebuild -scheme A · buildctl build --local context=.
    cargo build-sbf · cargo package · mix assets.build`,
}

test.each(Object.entries(KINDS).flatMap(([kind, text]) => splitCommands(text).map((command) => [command, kind])))(
  '%s is a %s',
  (command, kind) => {
    expect(analyzeCommand(command, 'bash', 'succeeded').checks).toMatchObject([{ kind, outcome: 'passed' }])
    expect(analyzeCommand(command, 'bash', 'failed').checks).toMatchObject([{ kind, outcome: 'failed' }])
  },
)

test.each([
  ...splitCommands(`tsc -v · jest --listTests · pytest --co -q · pytest -h · npm test -- --help · cargo test -- --list · make -n test
    go test -list . · ctest -N · gradle test --dry-run · mvn -v · tsc --init · vitest list · python --version · just --list
    npm install -D jest · npm ci · pnpm add vitest · yarn · yarn add eslint · uv pip install ruff · python -m pip install pytest
    cargo install cargo-nextest · npx playwright install · composer install · make install · make clean · make install-test-deps
    npm run · npm run dev · npm start · npm run test:setup · make test-plan · rake db:test:prepare · npm view jest · vite · cmake -B build
    black . · cargo fmt · ruff format · gofmt -w . · npm run format · prettier a.ts · biome format --write . · ./gradlew tasks
    echo npm test · echo "npm test" · # npm test · f() { npm test; } · command -v pytest · type jest · man make · test -d build
    python -c "import pytest" · node -e "jest" · bun ci · python /tmp/test_a.py · cd /tmp && node test.js · python build_index.py
    node test-server.js · python fix_tests.py · python scripts/check_db.py · ./test.sh --help · python tests/make_data.py · mise install
    npm run health-check · npm run check-updates · mise run dev · nix develop · xcodebuild -list · cat test.sh · ./app-test · go run ./test · cargo run -- test · docker compose run test · git checkout test · ls test · alias t='npm test'
    echo '$(npm test)' · npm test "unclosed · constructor · npm run __proto__ · toString test · dotnet run --project test
    vale sync · modernize -fix ./... · luac a.lua · wsl --install make · python validate_order.py order.json · buildctl prune
    cargo add test-case · cargo kani setup · cargo package --list · cargo xtask dist · cargo new tests · mix deps.compile · mix help test
    fish a.fish · fish -c 'echo' -n · vp fmt · goreleaser release
    python /c/Users/a/AppData/Local/Temp/x/test_a.py · python C:/Windows/Temp/x/test_a.py
    python scratch/test_idea.py · node .tmp/test.js · pwsh -File 'C:\\Users\\a\\AppData\\Local\\Temp\\smoke.ps1'`),
  "cat > ci.sh <<'EOF'\nnpm test\nEOF",
  '',
])('%j is not a check', (command) => {
  expect(analyzeCommand(command, 'bash', 'succeeded').checks).toEqual([])
})

test.each(
  splitCommands(`tsc --watch · vitest -w · npm run test:watch · flake8 --exit-zero · gofmt -l . · make -i test
  docker run -d a npm test · docker exec -d a sh -c 'npm test' · mvn test -Dmaven.test.failure.ignore=true`),
)('the exit status of %s is inconclusive', (command) => {
  for (const end of ['succeeded', 'failed', 'timed-out']) {
    expect(analyzeCommand(command, 'bash', end).checks).toMatchObject([{ outcome: 'unknown' }])
  }
})

test('reports each task of one invocation as a separate check', () => {
  expect(analyzeCommand('make -s lint test', 'bash', 'succeeded').checks).toMatchObject([
    { kind: 'lint', command: 'make -s lint', outcome: 'passed' },
    { kind: 'test', command: 'make -s test', outcome: 'passed' },
  ])
})

test('detects custom checks inside wrappers, with precedence over built-in checks', () => {
  const analyzeWithCustomChecks = createCommandAnalyzer([
    { command: './scripts/verify.sh', kind: 'test' },
    { command: 'just  ci', kind: 'lint' },
    { command: 'npm run check', kind: 'typecheck' },
    { command: ' ', kind: 'build' },
  ])
  const findChecks = (command) =>
    analyzeWithCustomChecks(command, 'bash', 'failed').checks.map(({ key, outcome }) => `${key} ${outcome}`)
  for (const command of splitCommands(
    'scripts/verify.sh · poetry run scripts/verify.sh · timeout 60 bash ./scripts/verify.sh -q · /a/scripts/verify.sh',
  )) {
    expect(findChecks(command)).toEqual(['test: scripts/verify.sh failed'])
  }
  expect(findChecks('CI=1 just ci')).toEqual(['lint: just ci failed'])
  expect(findChecks('npm run check')).toEqual(['typecheck: npm run check failed'])
  for (const command of splitCommands('just cider · cat scripts/verify.sh · ./scripts/verify.sh --help · ls')) {
    expect(findChecks(command)).toEqual([])
  }
})
