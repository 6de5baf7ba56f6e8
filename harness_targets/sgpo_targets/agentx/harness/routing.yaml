# propose passes each request down this chain, then writes the proposal from the last reply.
entry: propose
handoffs:
  propose: [question, idea, validate]
