import { z } from 'zod';
import type { Thread } from '../../../../src/forge/forge.ts';
import { type Note, notesOn, pullOf } from '../model.ts';
import { breach, found, paged, Refusal, validated } from '../routing.ts';
import { gitlabDialect } from './dialect.ts';
import { listedRequestJson, noteJson, projectJson, requestJson, timeJson, userJson } from './shapes.ts';
import { BOT, type Call, LEVELS, levelIn, ok, type Routes } from './state.ts';

const PROJECT = '/projects/{id}';
const REQUEST = `${PROJECT}/merge_requests/{iid}`;
const NOTES = `${PROJECT}/{noteable}/{iid}/notes`;

const noteShape = z.strictObject({ body: z.string().min(1).max(1_000_000) });

export function requireCommit({ project }: Call, sha: string): string {
  if (!project.commits.has(sha)) throw new Refusal(404, '404 Commit Not Found');
  return sha;
}

function threadIn({ project, params }: Call): Thread {
  const number = Number(params.iid);
  if (params.noteable === 'merge_requests') return { kind: 'pull', number: pullOf(project, number).number };
  return {
    kind: 'issue',
    number: found(params.noteable === 'issues' ? project.issues.find((one) => one === number) : null),
  };
}

const noteIn = (call: Call): Note =>
  found(notesOn(call.project, threadIn(call)).find(({ id }) => id === Number(call.params.note)));

const loginIn = ({ instance, params }: Call): string =>
  found([...instance.world.users].find(([, id]) => id === Number(params.user)))[0];

const inOrder = <T>({ request }: Call, items: readonly T[]) =>
  request.query.sort === 'asc' ? items : items.toReversed();

/** Of all that updates a thread, only its notes are kept here. */
function isUpdated({ project, request: { query } }: Call, thread: Thread): boolean {
  return (
    !query.updated_after ||
    notesOn(project, thread).some(({ time }) => time >= Date.parse(query.updated_after))
  );
}

export const PROJECT_ROUTES: Routes = {
  'GET /user': [0, ({ instance }) => ok(userJson(instance, BOT))],
  'GET /metadata': [0, ({ instance }) => ok({ version: instance.version, enterprise: false })],
  [`GET ${PROJECT}/hooks`]: [40, ({ project, request }) => paged(request, project.hooks, 20)],
  [`GET ${PROJECT}/protected_branches`]: [
    30,
    ({ project, request }) => {
      const merge_access_levels = [{ access_level: project.mergeLevel }];
      return paged(
        request,
        [{ name: 'main', push_access_levels: [{ access_level: 0 }], merge_access_levels }],
        20,
      );
    },
  ],
  'GET /personal_access_tokens/self': [
    0,
    ({ instance }) => ok({ scopes: instance.token.scopes, expires_at: '2099-01-01' }),
  ],
  'GET /projects': [
    0,
    (call) => {
      if (call.request.query.membership !== 'true') throw breach(400, 'This would list every public project');
      return paged(
        call.request,
        inOrder(
          call,
          call.instance.projects.filter((one) => levelIn(one, BOT) > 0),
        ).map(projectJson),
        20,
      );
    },
  ],
  'GET /groups/{group}/members/{user}': [
    0,
    (call) => {
      if (!call.instance.world.teams.get(call.params.group)?.has(loginIn(call)))
        throw new Refusal(404, '404 Not found');
      return ok({ ...userJson(call.instance, loginIn(call)), access_level: LEVELS.write });
    },
  ],
  [`GET ${PROJECT}`]: [10, ({ project }) => ok(projectJson(project))],
  // Every role here is inherited from a group, so the route for direct members is left out.
  [`GET ${PROJECT}/members/all/{user}`]: [
    10,
    (call) =>
      ok({
        ...userJson(call.instance, loginIn(call)),
        access_level: found(levelIn(call.project, loginIn(call)) || null),
      }),
  ],
  [`GET ${PROJECT}/repository/commits/{sha}`]: [
    20,
    async (call) => {
      const id = requireCommit(call, call.params.sha);
      return ok({ id, parent_ids: (await call.project.bare.git(['rev-parse', `${id}^@`])).split('\n') });
    },
  ],
  [`GET ${PROJECT}/repository/commits/{sha}/merge_requests`]: [
    20,
    (call) => {
      const sha = requireCommit(call, call.params.sha);
      const pulls = call.project.pulls.filter(
        ({ pushes, landed }) => landed.includes(sha) || pushes.some(({ commit }) => commit === sha),
      );
      return paged(
        call.request,
        pulls.map((pull) => listedRequestJson(call.instance, call.project, pull)),
        20,
      );
    },
  ],
  [`GET ${PROJECT}/merge_requests`]: [
    20,
    (call) => {
      const requests = call.project.pulls
        .filter(({ number }) => isUpdated(call, { kind: 'pull', number }))
        .map((pull) => listedRequestJson(call.instance, call.project, pull));
      return paged(
        call.request,
        inOrder(
          call,
          requests.filter(({ state }) => state === (call.request.query.state ?? state)),
        ),
        20,
      );
    },
  ],
  [`GET ${PROJECT}/issues`]: [
    10,
    (call) => {
      const issues = call.project.issues.filter((number) => isUpdated(call, { kind: 'issue', number }));
      return paged(
        call.request,
        issues.map((iid) => ({ iid })),
        20,
      );
    },
  ],
  [`GET ${REQUEST}`]: [
    20,
    ({ instance, project, params }) => ok(requestJson(instance, project, pullOf(project, params.iid))),
  ],
  [`GET ${REQUEST}/versions`]: [
    20,
    ({ project, params, request }) => {
      const { pushes } = pullOf(project, params.iid);
      const versions = pushes.map(({ commit, time }, index) => ({
        id: index + 1,
        head_commit_sha: commit,
        created_at: timeJson(time),
      }));
      return paged(request, versions.reverse(), 20);
    },
  ],
  // As on the Free tier, an approval outlives a push.
  [`GET ${REQUEST}/approvals`]: [
    20,
    ({ instance, project, params }) => {
      const latest = new Map(pullOf(project, params.iid).reviews.map((review) => [review.user, review]));
      const approved_by = [...latest.values()]
        .filter(({ approves }) => approves)
        .map(({ user, time }) => ({
          user: userJson(instance, user),
          ...(instance.approvalTimes && { approved_at: timeJson(time) }),
        }));
      return ok({ approved_by });
    },
  ],
  [`GET ${NOTES}`]: [
    10,
    (call) =>
      paged(
        call.request,
        inOrder(call, notesOn(call.project, threadIn(call))).map((note) => noteJson(call.instance, note)),
        20,
      ),
  ],
  [`POST ${NOTES}`]: [
    10,
    (call) => {
      const { body } = validated(noteShape, call.request.body, 400);
      const note = gitlabDialect(call.instance, call.project).comment(threadIn(call), BOT, body);
      return note ? ok(noteJson(call.instance, note), 201) : ok({ commands_changes: {} }, 202);
    },
  ],
  [`PUT ${NOTES}/{note}`]: [
    10,
    (call) => {
      const note = noteIn(call);
      if (note.author !== BOT) throw breach(403, "The bot edited someone else's note");
      gitlabDialect(call.instance, call.project).edit(
        note,
        validated(noteShape, call.request.body, 400).body,
      );
      return ok(noteJson(call.instance, note));
    },
  ],
  [`POST ${NOTES}/{note}/award_emoji`]: [
    10,
    (call) => {
      const { reactions } = noteIn(call);
      const { name } = validated(z.strictObject({ name: z.string() }), call.request.body, 400);
      if (reactions.some((one) => one.name === name))
        throw new Refusal(404, '404 Award Emoji Name has already been taken Not Found');
      reactions.push({ user: BOT, name });
      return ok({ id: call.instance.world.nextId(), name }, 201);
    },
  ],
};
