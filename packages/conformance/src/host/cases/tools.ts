import { SessionStatus } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectThat } from "../kit/expect.js";

const needs = ["tools"] as const;
const approvalNeeds = ["approvals", "approval tool"] as const;

/** Tool calls and approvals. */
export const toolCases: HostCase[] = [
  defineCase(
    "tool/result-is-the-tools-own",
    { covers: ["TOOL-1", "TOOL-2"], needs },
    async ({ session, model }) => {
      const { tool } = await session.startTurnHeldInTool();
      const output = `${tool.output.token} "quotes" \\ <b> é 😀\n  ${"long ".repeat(400)}end`;
      await tool.release(output);
      expectEqual((await session.expectToolResult(tool, "OK")).output, output, "the tool's output");
      (await model.nextRequest()).expectContains(tool, tool.output);
    },
  ),

  defineCase("tool/error-is-reported-as-one", { covers: ["TOOL-1"], needs }, async ({ session, model }) => {
    const turn = await session.startTurnHeldInTool();
    turn.tool.run?.fail(turn.tool.output.token);
    await session.expectToolResult(turn.tool, "ERROR");
    (await model.nextRequest()).expectContains(turn.tool.output);
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");
  }),

  defineCase("tool/unknown-name", { covers: ["TOOL-1", "TOOL-3"], needs }, async ({ session }) => {
    const { answer } = await session.startTurnHeldInRequest();
    const tool = answer.callTool({ name: "no_such_tool" });
    answer.finish();
    await session.runUntilIdle();
    // A harness may handle an unknown tool internally, without emitting tool_call.
    if (session.findToolCallEvent(tool)) await session.expectToolResult(tool, "ERROR");
    expectThat(!tool.run, "no tool to run");
  }),

  defineCase(
    "tool/each-call-gets-its-own-result",
    { covers: ["TOOL-1", "TOOL-3"], needs },
    async ({ session, model }) => {
      const { answer } = await session.startTurnHeldInRequest();
      const tools = [answer.callTool(), answer.callTool(), answer.callTool()];
      answer.finish();
      await Promise.all(tools.toReversed().map((tool) => tool.release()));
      const nextExchange = await model.nextRequest();
      for (const tool of tools) {
        await session.expectToolResult(tool, "OK");
        const result = nextExchange.request.items.find(
          (item) => item.type === "tool_result" && item.text.includes(tool.output.token),
        );
        const call = nextExchange.request.items.find(
          (item) => item.type === "tool_call" && item.arguments.includes(tool.token),
        );
        expectThat(
          result && call && "id" in result && "id" in call && result.id === call.id,
          "each tool result to have the id of its call",
          nextExchange.describe(),
        );
      }
    },
  ),

  defineCase(
    "tool/finished-result-survives-a-stop",
    { covers: ["TOOL-1", "TOOL-3"], needs },
    async ({ session, model }) => {
      const turn = await session.startTurnHeldInTool();
      await turn.tool.release();
      await model.nextRequest();
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      await session.expectToolResult(turn.tool, "OK");
    },
  ),

  defineCase(
    "approval/tool-waits-for-it",
    { covers: ["TOOL-4", "EVENT-2"], needs: approvalNeeds },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldAtApproval();
      await (await host.openSession()).runTurn();
      expectThat(!turn.tool.run, "the tool not to run before its approval");
      expectEqual(
        (await session.takeSnapshot()).session?.status,
        SessionStatus.AWAITING_APPROVAL,
        "the status",
      );

      const answer = await session.answerApproval(turn.approval, true, "go on");
      expectEqual(
        [answer?.approvalId, answer?.approved, answer?.actor],
        [turn.approval.id, true, session.created.owner],
        "the answer",
      );
      await turn.tool.release();
      await session.expectToolResult(turn.tool, "OK");
    },
  ),

  // `checkApprovalCalls` compares each approval with the model's call. Only this call has arguments besides `ticket`.
  defineCase(
    "approval/has-the-models-arguments",
    { covers: ["TOOL-4"], needs: approvalNeeds },
    async ({ session }) => {
      const { answer } = await session.startTurnHeldInRequest();
      const toolArguments = { path: "/srv/data", options: { recursive: true } };
      const tool = answer.callTool({ needsApproval: true, arguments: toolArguments });
      answer.finish();
      await session.runUntilIdle();
      expectEqual(
        tool.run?.arguments,
        { ...toolArguments, ticket: tool.token },
        "the arguments of the approved tool run",
      );
    },
  ),

  defineCase(
    "approval/denial-gives-the-note",
    { covers: ["TOOL-4"], needs: approvalNeeds },
    async ({ host, session, model }) => {
      const turn = await session.startTurnHeldAtApproval();
      await session.answerApproval(turn.approval, false, "not on a Friday");
      await session.expectToolResult(turn.tool, "DENIED");
      const nextExchange = await model.nextRequest();
      const hasNote = nextExchange.request.items.some(
        (item) => item.type === "tool_result" && item.text.includes("not on a Friday"),
      );
      if (host.hasFeature("reports_steps"))
        expectThat(hasNote, "the note in the tool's result", nextExchange.describe());
      await session.runUntilIdle();
      await session.ends(turn, "COMPLETED");
      const lastExchange = model.exchanges.at(-1) ?? nextExchange;
      expectThat(
        lastExchange.request.includes("not on a Friday"),
        "the note in the turn's last request",
        lastExchange.describe(),
      );
    },
  ),

  defineCase(
    "approval/first-answer-wins",
    { covers: ["TOOL-4"], needs: approvalNeeds },
    async ({ session }) => {
      const { approval, tool } = await session.startTurnHeldAtApproval();
      const answers = await Promise.all(
        [false, true, false, true].map((approved, index) =>
          session.answerApproval(approval, approved, `note ${index}`),
        ),
      );
      await session.runUntilIdle();
      const firstAnswer = session.log.getEvents("approvalResolved")[0]?.value;
      answers.push(
        await session.expectNoChange(() => session.answerApproval(approval, !firstAnswer?.approved)),
      );
      expectEqual(
        answers.map(formatValue),
        answers.map(() => formatValue(firstAnswer)),
        "the first answer, in every response",
      );
      await session.expectToolResult(tool, firstAnswer?.approved ? "OK" : "DENIED");
    },
  ),

  defineCase(
    "approval/each-call-has-its-own",
    { covers: ["TOOL-4"], needs: approvalNeeds },
    async ({ session }) => {
      const { answer } = await session.startTurnHeldInRequest();
      const [approvedTool, deniedTool] = [
        answer.callTool({ needsApproval: true }),
        answer.callTool({ needsApproval: true }),
      ];
      answer.finish();
      await session.answerApproval(await session.waitForApproval(approvedTool), true);
      const releasePromise = approvedTool.release();
      await Promise.all([
        releasePromise,
        session.waitForApproval(deniedTool).then((approval) => session.answerApproval(approval, false)),
      ]);
      await session.expectToolResult(approvedTool, "OK");
      await session.expectToolResult(deniedTool, "DENIED");
    },
  ),

  defineCase(
    "approval/text-never-answers-it",
    { covers: ["TOOL-5", "STEER-4", "STEER-7"], needs: approvalNeeds },
    async ({ host, session }) => {
      const turn = await session.startTurnHeldAtApproval();
      const createYesContent = () => ["yes"];
      const textMessages = [
        await session.steer("S1", { content: createYesContent }),
        await session.steer("S2", { timing: "NOW" }),
        await session.send("Q", { content: createYesContent }),
      ];
      await (await host.openSession()).runTurn();
      await session.expectStored(textMessages, { state: ["STEERING", "QUEUED"] });
      expectThat(
        session.log.state.turn?.approvals.length === 1 && !turn.tool.run,
        "the approval to stay open, and the tool not to run",
      );

      await session.answerApproval(turn.approval, true);
      await session.runUntilIdle();
      session.expectDelivered(...textMessages);
    },
  ),

  defineCase(
    "approval/earlier-text-never-answers-it",
    { covers: ["TOOL-5"], needs: [...approvalNeeds, "reports_steps"] },
    async ({ host, session }) => {
      const { answer } = await session.start();
      const earlySteer = await session.steer("S", { content: () => ["yes"] });
      const tool = answer.callTool({ needsApproval: true });
      answer.finish();
      const approval = await session.waitForApproval(tool);
      await (await host.openSession()).runTurn();
      expectThat(
        !(await session.answerApproval(approval, false))?.approved,
        "the denial to be the first answer",
      );
      await session.runUntilIdle();
      session.expectDelivered(earlySteer);
    },
  ),

  ...(["stop", "interrupt"] as const).map((cause) =>
    defineCase(
      `approval/cancelled-by-${cause}`,
      { covers: ["TOOL-5"], needs: cause === "stop" ? approvalNeeds : [...approvalNeeds, cause] },
      async ({ session }) => {
        const turn = await session.startTurnHeldAtApproval();
        await (cause === "stop" ? session.stop(turn) : session.interrupt("I"));
        await session.ends(turn, cause === "stop" ? "STOPPED" : "INTERRUPTED");
        await session.expectToolResult(turn.tool, "SKIPPED");
        const lateAnswer = await session.answerApproval(turn.approval, true);
        expectThat(
          lateAnswer?.cancelled && !lateAnswer.approved,
          "a later AnswerApproval to return the cancellation",
          formatValue(lateAnswer),
        );
        await session.runUntilIdle();
        await session.runTurn();
        expectThat(!turn.tool.run, "the tool not to run");
      },
    ),
  ),
];
