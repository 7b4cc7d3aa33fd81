// Shell utilities, cmdlets, wrappers and version control tools.

import { createFormatterSpec, type ToolSpec, type ToolTable, WRAPPER } from './tool.ts'

const container: ToolSpec = {
  wraps: 1,
  setsTrait: 'contained',
  combinesFlags: true,
  inconclusive: '-d --detach',
  ignores: `-e= --env= -v= --volume= -w= --workdir= -u= --user= -p= --publish= -h= -l= --label= -m= --memory= --name=
    --network= --net= --mount= --platform= --entrypoint= --cpus= --gpus= --add-host= --cap-add= --shm-size= --pull=
    --security-opt= --tmpfs= --ulimit= --device= --index=`,
}
const compose: ToolSpec = {
  ignores: '-f= --file= -p= --project-name= --profile= --project-directory= --progress=',
  commands: { 'run exec': container, build: 'build', wait: 'poll' },
}
const imageBuild: ToolSpec = {
  effect: 'build',
  selects: '--file|-f=',
  ignores: '-t= --tag= --build-arg= --platform= --progress= --secret=',
}
const contentWriter: ToolSpec = {
  effect: 'write-operands',
  ignores: '-Value= -Encoding= -ItemType= -InputObject= -ErrorAction=',
}

export const shell: ToolTable = {
  [`: true echo printf export unset local declare readonly source . alias shopt umask ulimit hash clear pwd date
    mkdir cut tr column yes write-host write-output out-string out-null out-host
    select-object select select-string sls where-object sort-object measure-object activate`]: 'setup',
  'cat sort uniq wc nl tac rev get-content': 'filter',
  tail: { effect: 'filter', combinesFlags: true, ignores: '-n= -c=', effectOptions: { poll: '-f -F --follow' } },
  'head awk jq less more ls stat basename dirname realpath mktemp seq': 'quick',
  'grep egrep fgrep zgrep rg ag ack findstr diff cmp test which where type pgrep pidof lsof': {
    effect: 'predicate',
    ignores: '-h',
  },
  'cd chdir pushd set-location push-location': 'enter',
  'popd pop-location': 'leave',
  'sleep start-sleep': 'sleep',
  'wait watch wait-job wait-process wait-on wait-for-it inotifywait': 'poll',
  'rm rmdir unlink mv touch truncate tee del remove-item move-item rename-item': {
    effect: 'write-operands',
    ignores: '-s= -ErrorAction=',
  },
  'cp ln rsync copy-item': 'write-last-operand',
  'set-content add-content clear-content out-file new-item tee-object': {
    ...contentWriter,
    effectOptions: { setup: '-Variable=' },
  },
  'patch apply_patch dos2unix sd': 'write',
  'sed|gsed': {
    effect: 'quick',
    combinesFlags: true,
    ignores: '-e= -f=',
    effectOptions: { 'write-last-operand': '-i --in-place' },
  },
  perl: { combinesFlags: true, ignores: '-e= -E= -M= -m= -I=', effectOptions: { 'write-last-operand': '-i' } },
  find: { executes: ['-exec', '-execdir'], effectOptions: { write: '-delete' } },
  git: {
    ignores: '-C= -c= --git-dir= --work-tree=',
    commands: {
      'merge rebase pull cherry-pick revert am mv rm': 'write',
      apply: { effect: 'write', effectOptions: { predicate: '--check', quick: '--stat --numstat --cached' } },
      'checkout switch': { effect: 'write', effectOptions: { quick: '-b -B -c -C' } },
      restore: { effect: 'write', effectOptions: { write: '--worktree -W', quick: '--staged -S' } },
      clean: { effect: 'write', combinesFlags: true, noop: '-n' },
      reset: { effectOptions: { write: '--hard --merge --keep' } },
      stash: { effect: 'write', commands: { 'list show drop clear': 'quick', 'push save pop apply': 'write' } },
      'diff diff-index diff-files': {
        effect: 'quick',
        effectOptions: { predicate: '--quiet --exit-code --no-index --check' },
      },
      'grep check-ignore merge-base show-ref': 'predicate',
      config: { effect: 'quick', effectOptions: { predicate: '--get --get-all --get-regexp' } },
      'status log show add branch rev-parse ls-files': 'quick',
    },
  },
  gh: { commands: { run: { commands: { 'watch view list': 'poll' } }, pr: { commands: { checks: 'poll' } } } },
  kubectl: {
    ignores: '-n= --namespace= --context=',
    commands: {
      wait: 'poll',
      exec: { wrapsAfter: ['--'], setsTrait: 'contained' },
      rollout: { commands: { status: 'poll' } },
    },
  },

  'bash sh zsh dash ash ksh': { interprets: 'bash' },
  'pwsh powershell': { interprets: 'pwsh' },
  fish: { effectOptions: { lint: '-n --no-execute' }, noop: '-c --command' },
  cmd: { interprets: 'cmd' },
  'nohup builtin chronic unbuffer winpty caffeinate busybox setsid arch xcrun': WRAPPER,
  // rtk condenses a command's output for a model.
  rtk: { wraps: 0, setsTrait: 'obscured', hidesStatus: true, commands: { 'proxy test lint err summary': WRAPPER } },
  'op doppler infisical': { commands: { run: { wraps: 0, ignores: '-p= -c= --env=' } } },
  command: { wraps: 0, effectOptions: { predicate: '-v -V' } },
  env: { wraps: 0, ignores: '-u= --unset=', directory: '-C= --chdir=' },
  'timeout gtimeout': { wraps: 1, setsTrait: 'timeLimited', ignores: '-s= --signal= -k= --kill-after=' },
  time: { wraps: 0, ignores: '-f= -o=' },
  'sudo doas': { wraps: 0, ignores: '-u= --user= -g= --group=' },
  'nice ionice': { wraps: 0, ignores: '-n= -c=' },
  'systemd-run': { wraps: 0, ignores: '-p= --property= -u= --unit= --slice= -E= --setenv=' },
  stdbuf: { wraps: 0, ignores: '-i= -o= -e=' },
  'taskset flock': { wraps: 1, ignores: '-w=' },
  'xvfb-run': { wraps: 0, ignores: '-s= --server-args= -n= --server-num= -e= -f=' },
  xargs: { wraps: 0, setsTrait: 'obscured', ignores: '-n= -P= -I= -L= -d= -a=' },
  'nvm fnm rbenv pyenv asdf': { commands: { 'use shell local': 'setup', exec: { wraps: 0, ignores: '--using=' } } },
  mise: {
    tasks: 'first',
    directory: '-C= --cd=',
    commands: { 'use shell trust': 'setup', 'exec|x': WRAPPER, 'run|r': { tasks: 'first' } },
  },
  devbox: { commands: { run: { wraps: 0, tasks: 'first' } } },
  devenv: { commands: { shell: WRAPPER, test: 'test', build: 'build' } },
  flox: { commands: { activate: WRAPPER } },
  direnv: { commands: { exec: { wraps: 1 } } },
  nix: {
    commands: {
      'develop shell': { wrapsAfter: ['-c', '--command'] },
      build: 'build',
      fmt: createFormatterSpec('--check --ci --fail-on-change'),
      flake: { commands: { check: 'test' } },
    },
  },
  'nix-shell': { scripts: ['--run', '--command'] },
  'nix-build': 'build',
  'docker podman nerdctl': {
    ignores: '--context= -H= --host=',
    commands: {
      'run exec': container,
      compose,
      build: imageBuild,
      buildx: { commands: { build: imageBuild } },
      wait: 'poll',
    },
  },
  'docker-compose podman-compose': compose,
  'buildctl buildctl-daemonless.sh': {
    ignores: '--addr= --frontend= --local= --opt=',
    commands: { build: 'build' },
  },
  // Paths under WSL belong to another file system, as in a container.
  wsl: {
    wraps: 0,
    setsTrait: 'contained',
    ignores: '-d= --distribution= -u= --user= --cd= --shell-type=',
    noop: '-l --install --unregister --export --import --terminate -t --set-default -s',
  },
}
