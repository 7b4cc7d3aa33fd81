import { describe, expect, test } from 'vitest'
import { analyzeCommand, splitCommands } from './helpers.ts'

describe.each([
  [
    'changesFiles',
    'bash',
    `sed -i s/a/b/ f · sed -Ei.bak s/a/b/ f · perl -pi -e s/a/b/ f · echo a > f · echo a >> src/f · { ls; } > f · ls | tee f · rm f
      mv a b · cp /tmp/a b · touch f · patch -p1 < a.diff · git apply a.diff · git -C a checkout -- f · git restore f · git merge a
      git stash · git reset --hard · prettier --write . · eslint --fix . · ruff check --fix · black . · cargo fmt · npm run format
      npm run lint:fix · jest -u · ls | xargs sed -i s/a/b/ · ls | xargs rm · find . -name a -delete · bash -c 'rm f' · sudo rm f
      find . -name '*.ts' -exec sed -i s/a/b/ {} +`,
    `sed -n 1p f · ls > /dev/null 2>&1 · ls >&2 · npm test > test.log · npm test | tee /tmp/out · npm test > out.txt · cp a /tmp/a
      rm -rf /tmp/a · ls > "$TMPDIR/a" · cat < f · echo "a > b" · [[ a > b ]] · git status · git stash list · git checkout -b a
      git apply --check a · git restore --staged f · git commit -m rm · black --check . · npm run format:check · ls | tee · mkdir a`,
  ],
  [
    'changesFiles',
    'pwsh',
    'Set-Content -Path a.ts -Value b · "a" | Out-File a.ts · echo a > a.ts · Remove-Item -Recurse a',
    'npm test > $null · npm test *> $env:TEMP\\a · npm test | Tee-Object -Variable a · Get-Content a · "a" | Out-File a.log',
  ],
  [
    'isExitNegativeResult',
    'bash',
    `grep -h a f · cd a && rg b · ls | grep -q a · diff a b · cmp a b · test -f a · [ -d a ] && echo yes · [[ -n $a ]] · which a
      command -v a · pgrep a · git diff --quiet · git grep a · make; grep a f · timeout 5 grep a f · grep -l a f`,
    'ls · git diff · grep a f; make · make && grep a f · grep a f || exit 1 · grep a f | wc -l · npm test · ./test · false',
  ],
  [
    'polls',
    'bash',
    'sleep 5; cat log · while ! curl -s a; do sleep 1; done · wait · gh run watch 1 · gh pr checks --watch · kubectl wait pod/a',
    'echo sleep · gh pr list · npm test',
  ],
  ['polls', 'pwsh', 'Start-Sleep -Seconds 5; Get-Content log', 'Get-Content log'],
])('%s in %s', (trait, shell, positiveCases, negativeCases) => {
  test.each(splitCommands(positiveCases))('is true for %s', (command) =>
    expect(analyzeCommand(command, shell, 'failed')[trait]).toBe(true),
  )
  test.each(splitCommands(negativeCases))('is false for %s', (command) =>
    expect(analyzeCommand(command, shell, 'failed')[trait]).toBe(false),
  )
})

test('detects writes to a project in a temporary directory', () => {
  expect(analyzeCommand('echo a > /tmp/project/f', 'bash', 'succeeded', '/tmp/project').changesFiles).toBe(true)
  expect(analyzeCommand('echo a > /tmp/project2/f', 'bash', 'succeeded', '/tmp/project').changesFiles).toBe(false)
})

test.each([
  ['bash', (program) => `python3 - <<'E'\n${program}\nE`],
  ['pwsh', (program) => `@'\n${program}\n'@ | python -`],
])('inspects a long inline program in %s', (shell, toCommand) => {
  const analyzeProgram = (commentLength, statement) =>
    analyzeCommand(toCommand(`# ${'a'.repeat(commentLength)}\n${statement}`), shell, 'succeeded')
  expect(analyzeProgram(5000, 'Path("a.py").write_text("b")').changesCode).toBe(true)
  expect(analyzeProgram(5000, 'shutil.copy("a", "b")').untrackedCommand).toMatch(/^python/)
  expect(analyzeProgram(5000, 'print(1)')).toMatchObject({ changesCode: false, untrackedCommand: undefined })
  expect(analyzeProgram(40_000, 'shutil.copy("a", "b")').untrackedCommand).toMatch(/^python/)
})
