// Runs the real DeepSeek Harness with a temporary home and workspace, a mock model and the packed plugin. DSH_BIN
// selects the dsh, and defaults to the pinned release. A test that needs a newer one uses require-dsh.ts.
//   const dsh = await createDsh({ scripts: { hello: [{ calls: [createSkillCall('review')] }] }, skills: ['review'] })
//   const { code, stdout, stderr } = await dsh.headless('hello')
//   const job = await dsh.startHeadless('hello'); job.kill('SIGINT'); await job.exited
//   const web = await dsh.web() // see web.ts
//   await dsh.configure({ cpuWarning: 0.5 }) // a config reload, which restarts the plugin
//   dsh.model.getTotals({ purpose: 'turn' }) // the tokens that the model served; see model.ts
import { existsSync } from 'node:fs'
import { cp, mkdir, readdir, readFile, rename, writeFile } from 'node:fs/promises'
import { delimiter, dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { installDsh, PNPM_STORE } from '../../scripts/toolchain/dsh.js'
import { findProgram } from '../../scripts/toolchain/programs.js'
import { startApprovalServer } from './approvals.ts'
import { createTempDirectory } from './cleanup.ts'
import { isDshAtLeast } from './dsh-version.ts'
import { type MockModel, type ModelScripts, startMockModel } from './model.ts'
import { SEARCH_BASE_PATH } from './model-apis.ts'
import { buildTarball } from './package.ts'
import { assertSucceeded, runProcess, startProcess } from './process.ts'
import { populateOncePerRun } from './run-directory.ts'
import { connectWeb } from './web.ts'

export type Profile = 'web' | 'headless'

export interface DshOptions {
  /** The mock model's responses. Pass `model` instead to share one mock. */
  scripts?: ModelScripts
  model?: MockModel
  /** The `config` of the exporter's patch entry. */
  config?: object
  /** If false, the exporter is not installed. */
  exporter?: boolean
  skills?: string[]
  /** Additional workspace files, by relative path. A file that starts with `#!` is made executable. */
  files?: Record<string, string>
  /** Additional plugins: ES module source by entry id. */
  plugins?: Record<string, string>
  /** Additional entries for the profile's cordis.patch.yml. */
  patch?: object[]
  env?: NodeJS.ProcessEnv
  /**
   * If true, dsh offers `run_code`; from 0.4 it then offers no other tool, so the mock model wraps each other call in a
   * program. If false, dsh offers only direct calls. If undefined, the headless profile offers direct calls, and the web
   * profile keeps dsh's default; see `IS_CODE_MODE_DEFAULT`.
   */
  codeMode?: boolean
  /**
   * Requires approval to run a command outside the sandbox; see `createEscalatedBashCall`. The default is no sandbox.
   * From 0.4, combining this with `codeMode` requires a sandbox backend on the host.
   */
  approvals?: boolean
  /** Lets dsh request session titles. Off by default, because that request races with the first turn's. */
  titles?: boolean
  /** Stores session logs uncompressed, as `readSessionLogs` requires. */
  plainLogs?: boolean
  /** Path of the Node.js executable. Defaults to `process.execPath`. */
  node?: string
}

export type Dsh = Awaited<ReturnType<typeof createDsh>>

export const createSkillFile = (name: string, frontMatter = '') => ({
  [`.agents/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: The ${name} skill.\n${frontMatter}\n---\nWork with care.\n`,
})

export async function createDsh(options: DshOptions = {}) {
  const { exporter = true, skills = [], plugins = {}, patch = [], node = process.execPath } = options
  const { codeMode, titles = false } = options
  const model = options.model ?? (await startMockModel(options.scripts))
  const bin = await installDsh()
  const approvalServer = options.approvals ? await startApprovalServer() : undefined
  const root = createTempDirectory('dsh')
  const home = join(root, 'home')
  const workspace = join(root, 'workspace')
  const getProfileDirectory = (profile: Profile) => join(home, 'profiles', profile)
  const installPromises = new Map<Profile, Promise<void>>()
  let exporterEntry = options.config && { config: options.config }

  await mkdir(workspace)
  await writeFiles(workspace, Object.assign({}, ...skills.map((name) => createSkillFile(name)), options.files))

  // Does not inherit `process.env`, to exclude the developer's OTEL_*, proxy and dsh settings and skills.
  const env = {
    PATH: [dirname(node), process.env.PATH].join(delimiter),
    HOME: root,
    TMPDIR: root,
    ...createDshEnv(home, model.url),
    DSH_PERMISSION_MODE: options.approvals ? 'workspace-write' : 'danger-full-access',
    DSH_TOOLS_MODE: codeMode ? 'both' : undefined,
    ...options.env,
  }

  /** Runs `dsh plugin --profile PROFILE …` with the developer's registry settings. */
  async function plugin(profile: Profile, args: string[], dshHome = home) {
    const PATH = [dirname(node), dirname(await findProgram('pnpm')), process.env.PATH].join(delimiter)
    const pnpm = { pnpm_config_store_dir: PNPM_STORE, pnpm_config_update_notifier: 'false' }
    return runProcess(node, [bin, 'plugin', '--profile', profile, ...args], {
      cwd: workspace,
      env: { ...process.env, PATH, ...pnpm, ...createDshEnv(dshHome, model.url) },
    })
  }

  async function writePatch(profile: Profile) {
    const directory = getProfileDirectory(profile)
    const pluginEntries = Object.keys(plugins).map((id) => ({ insert: [{ id, name: join(directory, `${id}.mjs`) }] }))
    const plainLogs = { id: 'session-persistence-jsonl', config: { root: join(home, 'sessions'), compression: 'none' } }
    const entries = [
      exporterEntry && { id: 'dsh-exporter', ...exporterEntry },
      options.plainLogs && plainLogs,
      !titles && { id: 'session-title-llm', disabled: true },
      isDshAtLeast('0.4') && createSupportPluginEntry('await-subagents'),
      approvalServer && profile === 'web' && createSupportPluginEntry('forward-approvals', { url: approvalServer.url }),
      ...createCodeModeEntries(profile, codeMode),
      ...pluginEntries,
      ...patch,
    ].filter(Boolean)
    // JSON is valid YAML. The rename is atomic, so a running dsh never reads a partial file.
    await writeFile(join(root, `${profile}.patch`), JSON.stringify(entries, null, 2))
    await rename(join(root, `${profile}.patch`), join(directory, 'cordis.patch.yml'))
  }

  async function installProfile(profile: Profile) {
    if (!existsSync(getProfileDirectory(profile))) {
      // dsh installs a template once per test run; copying it is much faster than installing again.
      const template = await populateOncePerRun(
        `${profile}-${exporter ? 'with' : 'without'}-exporter`,
        async (directory) =>
          assertSucceeded(await plugin(profile, exporter ? ['add', await buildTarball()] : ['install'], directory)),
      )
      await cp(join(template, 'profiles', profile), getProfileDirectory(profile), {
        recursive: true,
        verbatimSymlinks: true,
      })
    }
    for (const [id, source] of Object.entries(plugins))
      await writeFile(join(getProfileDirectory(profile), `${id}.mjs`), source)
    await writePatch(profile)
  }

  /** Installs `profile` once and resolves to its directory. `headless` and `web` call this automatically. */
  async function prepare(profile: Profile) {
    if (!installPromises.has(profile)) installPromises.set(profile, installProfile(profile))
    await installPromises.get(profile)
    return getProfileDirectory(profile)
  }

  async function launchProfile(profile: Profile, args: string[], extraEnv?: NodeJS.ProcessEnv) {
    await prepare(profile)
    return startProcess(node, [bin, '--profile', profile, ...args], { cwd: workspace, env: { ...env, ...extraEnv } })
  }

  const startHeadless = (task: string, extraEnv?: NodeJS.ProcessEnv) => launchProfile('headless', [task], extraEnv)

  return {
    model,
    home,
    workspace,
    env,
    getProfileDirectory,
    prepare,
    plugin,
    startHeadless,
    headless: async (task: string, extraEnv?: NodeJS.ProcessEnv) => (await startHeadless(task, extraEnv)).exited,
    web: async ({ port = 0 } = {}) =>
      connectWeb(await launchProfile('web', ['--port', String(port), '--no-open']), workspace, approvalServer),

    /**
     * `entryOverrides` sets other keys of the patch entry, such as `disabled`. An undefined `config` removes the entry.
     */
    async configure(config: object | undefined, entryOverrides?: object) {
      exporterEntry = config && { config, ...entryOverrides }
      for (const profile of installPromises.keys()) await writePatch(profile)
    },

    /** Runs the installed `dsh-exporter` command in the workspace. */
    async runCli(args: string[], profile: Profile = 'headless') {
      return runProcess(join(await prepare(profile), 'node_modules/.bin/dsh-exporter'), args, { cwd: workspace, env })
    },

    /** Returns the events of each stored session, header first. Requires the `plainLogs` option. */
    async readSessionLogs() {
      const directory = join(home, 'sessions')
      const files = (await readdir(directory, { recursive: true })).filter((path) => path.endsWith('.jsonl'))
      const texts = await Promise.all(files.map((path) => readFile(join(directory, path), 'utf8')))
      const logs = texts.map((text) =>
        text
          .trimEnd()
          .split('\n')
          .map((line) => JSON.parse(line)),
      )
      return logs.sort(([a], [b]) => a.createdAt - b.createdAt)
    },
  }
}

const createSupportPluginEntry = (id: string, config?: object) => ({
  insert: [{ id, name: fileURLToPath(new URL(`plugins/${id}.js`, import.meta.url)), config }],
})

/** Versions before 0.4 read DSH_TOOLS_MODE instead. */
function createCodeModeEntries(profile: Profile, codeMode: boolean | undefined) {
  if (!isDshAtLeast('0.4')) return []
  if (profile === 'headless')
    return [
      { id: 'tool-registry-native', disabled: codeMode === true },
      { id: 'tool-registry-ptc', disabled: !codeMode },
    ]
  if (codeMode === undefined) return []
  // From 0.4.1, dsh ignores the default `standard` unless `legacyEnabled` is set.
  return [{ id: 'agent-preset-registry', config: { default: codeMode ? 'ptc' : 'standard', legacyEnabled: true } }]
}

const createDshEnv = (home: string, modelUrl: string) => ({
  DSH_HOME: home,
  DSH_TELEMETRY_MODE: 'DISABLED',
  DEEPSEEK_BASE_URL: modelUrl,
  // Keeps DeepSeek's list prices for the mock model.
  DSH_EXPORTER_VENDOR_PROXIES: new URL(modelUrl).hostname,
  DEEPSEEK_SEARCH_BASE_URL: modelUrl + SEARCH_BASE_PATH,
  DEEPSEEK_API_KEY: 'scripted-model-key',
})

async function writeFiles(directory: string, files: Record<string, string>) {
  for (const [path, text] of Object.entries(files)) {
    await mkdir(dirname(join(directory, path)), { recursive: true })
    await writeFile(join(directory, path), text, { mode: text.startsWith('#!') ? 0o755 : 0o644 })
  }
}
