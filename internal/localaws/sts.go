package localaws

// GetCallerIdentity needs no permission, so its calls have no Needs.
func (c *Cloud) routeSTS(r *request) action {
	r.readForm()
	if r.call.Operation != "GetCallerIdentity" {
		return r.unsupported()
	}
	return func() reply {
		return r.result(leaf("Account", Account), leaf("UserId", r.call.Caller), leaf("Arn", "arn:aws:iam::"+Account+":user/"+r.call.Caller))
	}
}
