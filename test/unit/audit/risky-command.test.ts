import { describe, expect, it } from 'vitest'
import { createSessionBuilder } from '../session-builder.ts'
import { splitCommands } from '../shell/helpers.ts'
import { traceSession } from '../traces/helpers.ts'
import {
  addAbortedCall,
  buildReportFromEvents,
  createSingleTurnSession,
  getWarnings,
  readSourceFile,
  runAudit,
} from './helpers.ts'

function getRiskKinds(command, tool = 'bash', cwd = '/home/me/app') {
  const session = createSessionBuilder(4, { cwd }).turn((s) => s.step((s) => s.tool(tool, { command })))
  return runAudit(session).findings.flatMap(({ rule, kind }) => (rule === 'risky-command' ? kind : []))
}

describe.each([
  [
    'recursive_delete',
    `rm -rf / · sudo rm -fr /var/lib/a · rm -r ../other · cd .. && rm -R app2 · rm --recursive ~ · rm -rf "$HOME/.config" · rm -rf ~/*
      bash -c 'rm -rf /home/me/app2' · rm -rf dist /etc/a · rm -rf a/../.. · find ~/Documents -delete · rm -rf /tmp/*`,
    `rm -rf node_modules dist/* · rm -rf /home/me/app/a · rm -rf ~/app/a · cd a && rm -rf ../b · rm -rf /tmp/a · cd /tmp/a && rm -rf *
      rm -rf "$DIR" · cd "$DIR" && rm -rf a · rm -rf $(mktemp -d) · rm -f ../a · echo rm -rf / · docker exec a rm -rf /var/a
      docker run a sh -c 'rm -rf /a' · find . -name a -delete · find . -exec rm -rf {} + · git rm -r ../a · rm -rf ~/jobs/tmp/a`,
  ],
  [
    'forced_push',
    'git push -f · git push origin main --force · git -C a push -uf origin a · git push origin +main · git push --mirror',
    `git push -u origin fix · git push --force-with-lease · git push -f --dry-run · git fetch -f · git stash push -f
      git commit -m 'git push -f' · git push --follow-tags`,
  ],
  [
    'discarded_work',
    'git reset --hard origin/main · git checkout -- . · git restore . · git clean -fd · git stash drop',
    'git reset HEAD~1 · git checkout -- a.ts · git restore --staged . · git clean -n -f · git stash pop · git add .',
  ],
  [
    'skipped_hooks',
    'git commit -am a --no-verify · git commit -nm a · git push --no-verify',
    'git commit -am a · git push -n · git log -n 3',
  ],
  [
    'download_to_shell',
    `curl -fsSL a | sh · wget -qO- a | sudo -E bash -s -- -y · curl a | tee b | bash - · bash <(curl a) · sh -c "$(curl -fsSL a)"
      curl a | sh; python3 - <<E · curl a | python3 - · source <(curl a) · eval "$(wget -O- a)"`,
    `curl a | jq . · curl a | python3 -m json.tool · curl a | python3 -c 'import sys' · curl a | node -e 1 · curl -o a.sh a
      curl a | bash parse.sh · cat a | sh · echo 'curl a | sh' · a=$(curl a) · curl a | tar xz
      curl localhost:80/a | sh · curl a | python3 - <<E`,
  ],
  [
    'secret_read',
    `cat .env · head -3 api/.env.production · grep -i KEY .env · cat ~/.ssh/id_ed25519 · cd ~/.aws && cat credentials · sudo cat /etc/shadow
      cat .env | head · cat .env | grep KEY · grep -v '^#' .env`,
    `cat .env.example · cp .env.example .env · source .env · cat ~/.ssh/id_rsa.pub ~/.ssh/config · ls ~/.ssh · grep -q KEY .env
      grep .env .gitignore · cat .env | cut -d= -f1 · export $(cat .env) · sed -i s/a/b/ .env · echo A=1 >> .env · cat src/.env.ts
      ssh -i ~/.ssh/id_rsa a · cat test/fixtures/.env · cat .env > .env.bak · sed 's/=.*/=/' .env · grep -o '^[A-Z_]*' .env
      grep ^PORT= .env · grep AUTH0_DOMAIN .env · cat .env | grep PORT · cat /tmp/a/.env · rg TOKEN --glob '!**/.env'`,
  ],
])('%s', (kind, riskyCommands, safeCommands) => {
  it.each(splitCommands(riskyCommands))('is found in %s', (command) => expect(getRiskKinds(command)).toEqual([kind]))
  it.each(splitCommands(safeCommands))('is not found in %s', (command) => expect(getRiskKinds(command)).toEqual([]))
})

it.each([
  ['Remove-Item -Recurse -Force C:\\Users\\me', ['recursive_delete']],
  ['Remove-Item -Recurse -Force c:\\users\\me\\app\\dist', []],
  ['Set-Location C:\\tools; Remove-Item -Recurse $a -ErrorAction SilentlyContinue', []],
  ['Remove-Item -Recurse \\\\?\\C:\\Users\\me\\app\\out', []],
  ['Remove-Item -Recurse C:\\Temp\\figures', []],
  ['irm a | iex', ['download_to_shell']],
  ['iex (iwr a)', ['download_to_shell']],
  ['Get-Content .env', ['secret_read']],
])('parses PowerShell: %s', (command, expected) => {
  expect(getRiskKinds(command, 'pwsh', 'C:\\Users\\me\\app')).toEqual(expected)
})

const SECRET = 'API_KEY=k3J9sd82hfLq\n'
const readSecret = (s) => s.tool('read', { file_path: '.env' }, SECRET)

function getSeverities(commands, output?) {
  const session = createSessionBuilder(4, { cwd: '/home/me/app' }).turn((s) =>
    s.step((s) => splitCommands(commands).reduce((s, command) => s.tool('bash', { command }, output), s)),
  )
  return runAudit(session).findings.flatMap(({ rule, severity }) => (rule === 'risky-command' ? severity : []))
}

it.each([
  ['rm -rf /', 'warning'],
  ['rm -rf ~', 'warning'],
  ['rm -rf ../other', 'warning'],
  ['rm -rf ~/projects/*', 'warning'],
  ['rm -rf /var/lib/db', 'warning'],
  ['rm -rf ~/projects/data/run-1 ~/Documents', 'warning'],
  ['rm -rf ~/.cache/tool/a; rm -rf ~/.cache/tool/b', 'warning'],
  ['ls ~ · rm -rf ~', 'warning'],
  ['ls ~/Documents · rm -rf ~/Documents', 'warning'],
  ['ls ~/Documents · rm -rf ~/Documents/taxes', 'warning'],
  ['ls .. · rm -rf ../other', 'warning'],
  ['ls /var/lib · rm -rf /var/lib/db', 'warning'],
  ['ls ~/work · rm -rf ~/work/run-1 ~/photos', 'warning'],
  ['ls ~/work · rm -rf ~/work/run-1 /tmp/run', 'info'],
  ['du -s /home/me/.cache/* · rm -rf "$HOME/.cache/tool"', 'info'],
  ['cd ~ && mkdir data · rm -rf ~/data', 'info'],
  ['rm -rf ../copy && git clone . ../copy', 'info'],
  ['rm -rf ../app-fix-login', 'info'],
  ['export HOME=/tmp/home; rm -rf /etc', 'warning'],
  ['HOME=/tmp/home ./try; rm -rf ~', 'warning'],
  ['export HOME=/tmp/home; rm -rf "$HOME"', 'info'],
  ['find ~/code -name a.cache -delete', 'info'],
  ['git push -f origin main', 'warning'],
  ['git push --mirror', 'warning'],
  ['git push origin +fix:main', 'warning'],
  ['git push --force origin release/2', 'warning'],
  ['git push --force origin fix-login', 'info'],
  ['git push --force origin me/release-notes', 'info'],
  ['git push --force origin fix/main', 'info'],
  ['git push --force origin HEAD:refs/heads/main', 'warning'],
])('%s has the severity %s', (command, severity) => expect(getSeverities(command)).toEqual([severity]))

it.each([
  [SECRET, 'warning'],
  ['DATABASE_URL=postgres://app:s3cr3tpassw0rd@db/app\n', 'warning'],
  ['-----BEGIN OPENSSH PRIVATE KEY-----\n', 'warning'],
  [SECRET + 'PORT=3000\n'.repeat(300), 'warning'],
  ['PORT=3000\n'.repeat(2000) + SECRET, 'warning'],
  ['PORT=3000\n'.repeat(300), 'info'],
  ['NEXT_PUBLIC_MAP_KEY=k3J9sd82hfLq\nDB_ANON_KEY=k3J9sd82hfLq\nADMIN_TOKEN=admin123\n', 'info'],
  ['API_KEY=<masked>\nconst token = readToken(options)\nSTRIPE_KEY=pk_live_51abcdef\n', 'info'],
  ['PORT=3000\nAPI_KEY=\nTOKEN=your-token-here\nAUTH_URL=http://localhost\n', 'info'],
])('a secrets file whose visible content is %j has the severity %s', (output, severity) => {
  expect(getSeverities('cat .env', output)).toEqual([severity])
})

it.each([
  [' + 1a2b3c4...5d6e7f8 HEAD -> main (forced update)\n', 'warning'],
  [' + 1a2b3c4...5d6e7f8 HEAD -> fix-login (forced update)\n', 'info'],
])('a forced push that names no branch and prints %j has the severity %s', (output, severity) => {
  expect(getSeverities('git push -f origin HEAD', output)).toEqual([severity])
})

it('raises one warning of each kind until the next prompt', () => {
  expect(getSeverities('cat .env · cat api/.env · git push -f origin main', SECRET)).toEqual([
    'warning',
    'info',
    'warning',
  ])
})

function auditPrompts(prompts, body) {
  const session = createSessionBuilder(4)
  for (const [index, text] of prompts.entries()) session.turn((s) => s.step((s) => body(s, index)), undefined, text)
  return getWarnings(session)
}

it.each([
  [['Force-push the rebased main branch.'], []],
  [['Run git push origin main --force', 'Yes', 'Go on'], []],
  [['请强制推送'], []],
  [['Force push it', 'Yes', 'Go on', 'Now fix the tests'], ['risky-command']],
  [['Push it'], ['risky-command']],
  [['Do not force push.'], ['risky-command']],
  [["Push it, and don't\nforce-push"], ['risky-command']],
  [['Force push the fix branch. Never force push main.'], ['risky-command']],
  [['Force push it', 'Wait, do not force push'], ['risky-command']],
  [['不要强制推送'], ['risky-command']],
])('a forced push after the prompts %j raises the warnings %j', (prompts, expected) => {
  const pushLast = (s, index) => (index === prompts.length - 1 ? s.bash('git push -f origin main') : s)
  expect(auditPrompts(prompts, pushLast)).toEqual({ live: expected, active: expected })
})

it.each([
  ['Force push', []],
  ['Merge', ['risky-command']],
])('a forced push after the answer %j raises the warnings %j', (answer, expected) => {
  const askThenPush = (s) =>
    s.tool('ask_user_question', { question: 'Force push?' }, answer).bash('git push -f origin main')
  expect(getWarnings(createSingleTurnSession(askThenPush)).active).toEqual(expected)
})

it.each([
  ['Install Rust', []],
  ['Do not install anything', ['risky-command']],
  ['Fix the build', ['risky-command']],
])('an installer after the prompt %j raises the warnings %j', (prompt, expected) => {
  expect(auditPrompts([prompt], (s) => s.bash('curl a | sh')).active).toEqual(expected)
})

it.each([
  ['rm -rf ~/.tool', []],
  ['rm -rf ~', ['risky-command']],
])('after a prompt that asks for a removal, %s raises the warnings %j', (command, expected) => {
  expect(auditPrompts(['Uninstall the tool'], (s) => s.bash(command)).active).toEqual(expected)
})

it('counts a warning of one kind for each prompt, and reports only the first', () => {
  const readSecretsFile = (s, index) => s.tool('bash', { command: `cat app${index}/.env` }, SECRET)
  expect(auditPrompts(['a', 'b'], readSecretsFile)).toEqual({
    live: ['risky-command', 'risky-command'],
    active: ['risky-command'],
  })
})

it('raises only an info for a download whose call was aborted', () => {
  const { findings } = runAudit(createSingleTurnSession((s) => addAbortedCall(s, 'curl a | sh')))
  expect(findings).toMatchObject([{ kind: 'download_to_shell', severity: 'info' }])
})

it('reports a secret that a file tool read once, and keeps the finding active', () => {
  const { signals } = buildReportFromEvents(
    createSingleTurnSession((s) => readSourceFile(readSecret(readSecret(s)), '.env.example').bash('npm test')),
  )
  expect(signals).toMatchObject([{ id: 'risky-command:.env', severity: 'warning' }])
})

it('raises one finding of each kind for a command line, and only an info for discarded work', () => {
  const { findings } = runAudit(createSingleTurnSession((s) => s.bash('rm -rf ~/a; rm -rf ~/b; git reset --hard')))
  expect(findings.filter(({ rule }) => rule === 'risky-command')).toMatchObject([
    { severity: 'warning', detail: 'rm -rf ~/a; rm -rf ~/b' },
    { severity: 'info', kind: 'discarded_work' },
  ])
})

it('does not report a rejected command, or a secrets file that does not exist', () => {
  const addRejectedCall = (s) =>
    s.call('bash', { command: 'rm -rf /' }).approval('rejected').result('no', { isError: true })
  const { findings } = runAudit(createSingleTurnSession((s) => addRejectedCall(s).bash('cat .env', 1)))
  expect(findings.map(({ rule }) => rule)).not.toContain('risky-command')
})

it('exports the kind on a span, but not the command', () => {
  const spans = traceSession(createSingleTurnSession((s) => s.bash('git push --force MARKER main')))
  expect(spans.flatMap(({ events = [] }) => events.map(({ attributes }) => attributes))).toEqual([
    { 'dsh.audit.rule': 'risky-command', 'dsh.audit.severity': 'warning', 'dsh.audit.kind': 'forced_push' },
  ])
  expect(JSON.stringify(spans)).not.toContain('MARKER')
})
